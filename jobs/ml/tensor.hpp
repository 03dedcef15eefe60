// The part of LibTorch that every file with tensors needs; it is precompiled. Other operations come
// from their own headers, as <torch/torch.h> takes many times as long to compile.
#pragma once

#include <map>
#include <string>

#include <ATen/core/Tensor.h>

namespace jobq::ml {

/// Tensors under their names in a Python state dict. They share memory with their owner.
using NamedTensors = std::map<std::string, at::Tensor>;

}  // namespace jobq::ml
