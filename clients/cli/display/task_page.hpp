#pragma once

#include <string>

#include "base/terminal/console.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq {

/// What `jq show` prints: all about one task, and the latest of its history.
std::string task_page(Store& store, const ViewRow& task, const Screen& screen);

}  // namespace jobq
