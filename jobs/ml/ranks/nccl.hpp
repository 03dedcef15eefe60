#pragma once

#include <chrono>

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "jobs/ml/ranks/membership.hpp"

namespace jobq::ml {

bool is_built_with_nccl();

/// Null in a build without NCCL. The backend connects at its first collective, on the GPU of
/// that tensor.
c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                            const Membership& membership,
                                            std::chrono::seconds timeout);

}  // namespace jobq::ml
