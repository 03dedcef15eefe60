#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "queue/model/task_spec.hpp"

namespace jobq::protocol {

/// For tasks that must be kept a while before they are enqueued. The bytes are never empty.
std::string pack_tasks(const std::vector<TaskSpec>& tasks);
std::vector<TaskSpec> unpack_tasks(std::string_view bytes);

}  // namespace jobq::protocol
