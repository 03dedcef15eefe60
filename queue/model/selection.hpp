#pragma once

#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/model/resources.hpp"
#include "queue/model/state.hpp"

namespace jobq {

/// The tasks that meet every condition given. With none given, that is all tasks.
struct Selection {
  std::vector<TaskId> ids;
  std::vector<TaskState> states;
  std::string group;
  std::string name;
  Labels tags;
};

}  // namespace jobq
