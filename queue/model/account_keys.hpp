#pragma once

#include <array>

#include "base/environment.hpp"

namespace jobq {

/// The variables that hold the clouds' account keys.
inline constexpr std::array account_key_variables{"VAST_API_KEY", "RUNPOD_API_KEY"};

/// Whoever rents machines is likely to have them set, and no task or worker may inherit them.
inline Environment without_account_keys(Environment environment) {
  for (const char* name : account_key_variables) {
    environment.erase(name);
  }
  return environment;
}

}  // namespace jobq
