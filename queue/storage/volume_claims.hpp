#pragma once

#include <string>
#include <string_view>

#include "queue/model/ids.hpp"

namespace jobq::storage {

/// In storage, for JQ_CLAIMS. It has a folder for each task whose descendants share files.
constexpr std::string_view volume_claims_folder = "claims";

inline std::string volume_claims_of(TaskId task) {
  return std::string(volume_claims_folder) + "/" + std::to_string(task);
}

}  // namespace jobq::storage
