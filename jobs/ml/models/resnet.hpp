#pragma once

#include <cstdint>
#include <memory>

#include "jobs/ml/models/network.hpp"
#include "jobs/ml/models/resnet_layout.hpp"

namespace jobq::ml {

/// torchvision's network, with its layer names and initialisation, which are also timm's. It takes
/// three channels, or one, which it repeats.
std::shared_ptr<Network> make_resnet(const ResNetLayout& layout, std::int64_t outputs);

}  // namespace jobq::ml
