#pragma once

#include <string>

namespace jobq {

/// The message of the `Error` that `attempt` throws.
template <typename Error, typename Attempt>
std::string refusal_as(const Attempt& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace jobq
