#pragma once

#include <string>

#include "queue/store/read/tasks.hpp"
#include "base/terminal/console.hpp"

namespace jobq {

/// What `jq show` prints: all about one task, and the latest of its history.
std::string task_page(Store& store, const ViewRow& task, const Screen& screen);

}  // namespace jobq
