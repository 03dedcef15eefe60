#pragma once

#include <memory>
#include <string>

#include "jobs/ml/models/model.hpp"

namespace jobq::ml {

/// Loads a file from torch.jit.save. Unlike weights, it is a program. Throws Error.
std::unique_ptr<Model> load_script_model(const std::string& file, at::Device device);

}  // namespace jobq::ml
