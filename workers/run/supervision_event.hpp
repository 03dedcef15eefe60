#pragma once

#include <string_view>

#include "base/json_value.hpp"
#include "queue/model/supervision.hpp"

namespace jobq::workers {

bool is_supervision_key(std::string_view key);

/// Adds a member of an event that has such a key. Throws UsageError.
void read_supervision(const JsonValue& member, Supervision& supervision);

}  // namespace jobq::workers
