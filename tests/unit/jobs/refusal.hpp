#pragma once

#include <string>

#include "jobs/ml/error.hpp"

namespace jobq {

/// The message of the ml::Error that `attempt` throws.
template <typename Attempt>
std::string refusal(const Attempt& attempt) {
  try {
    attempt();
  } catch (const ml::Error& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace jobq
