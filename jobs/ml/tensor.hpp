// The part of LibTorch that every file with tensors needs; it is precompiled. Other operations come
// from their own headers, as <torch/torch.h> takes many times as long to compile.
#pragma once

#include <map>
#include <string>

#include <ATen/core/Tensor.h>

namespace jobq::ml {

/// Tensors under their names in a Python state dict. They share memory with their owner.
using NamedTensors = std::map<std::string, at::Tensor>;

/// Whether it has elements that the CPU's kernels can work on, given its strides.
inline bool is_plain_float(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.layout() == at::kStrided &&
         !tensor.is_nested() && tensor.numel() > 0;
}

/// From the CPU. A copy from pinned memory does not make the host wait for the GPU's earlier work.
inline at::Tensor sent_to(at::Device device, const at::Tensor& tensor) {
  return device.is_cpu()
             ? tensor
             : tensor.pin_memory().to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

}  // namespace jobq::ml
