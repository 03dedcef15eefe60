#pragma once

#include <chrono>
#include <string>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "jobs/ml/ranks/membership.hpp"

namespace jobq::ml {

struct Rendezvous {
  c10::intrusive_ptr<c10d::Store> store;  ///< Served by rank 0.
  std::string own_address;                ///< At which the other ranks reach this one.
};

/// Waits for all ranks. Throws an Error that names those that have not come within `timeout`.
Rendezvous meet(const Membership& membership, std::chrono::seconds timeout);

}  // namespace jobq::ml
