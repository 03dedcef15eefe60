#pragma once

#include <chrono>

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "jobs/ml/ranks/membership.hpp"

// These are weak: their addresses are null unless NCCL has been linked or loaded.

namespace jobq::ml {

/// The version of NCCL sets the size of structures that make_nccl shares with LibTorch.
[[gnu::weak]] bool is_nccl_as_compiled();

/// The backend connects at its first collective, on the GPU of that tensor.
[[gnu::weak]] c10::intrusive_ptr<c10d::Backend> make_nccl(
    const c10::intrusive_ptr<c10d::Store>& store, const Membership& membership,
    std::chrono::seconds timeout);

}  // namespace jobq::ml
