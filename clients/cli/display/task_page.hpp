#pragma once

#include <string>

#include "base/terminal/console.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {

/// What `jq show` prints: all about one task, and the latest of its history.
std::string task_page(store::Store& store, const store::ViewRow& task, const Screen& screen);

}  // namespace jobq::cli
