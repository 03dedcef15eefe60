#pragma once

#include <cstdint>
#include <memory>

#include "jobs/ml/models/network.hpp"

namespace jobq::ml {

/// torchvision's networks, with its layer names and initialisation. They take three channels, or
/// one, which they repeat.
std::shared_ptr<Network> make_resnet18(std::int64_t outputs);
std::shared_ptr<Network> make_resnet101(std::int64_t outputs);

}  // namespace jobq::ml
