#pragma once

#include <memory>

#include <torch/csrc/jit/ir/ir.h>

namespace jobq::ml {

/// Makes a TorchScript function use the layers of the built-in models, whose images are
/// channels-last. Returns false, and leaves its operations, if it could tell the difference.
bool use_own_layers(std::shared_ptr<torch::jit::Graph> graph);

}  // namespace jobq::ml
