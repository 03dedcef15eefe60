#pragma once

#include <string>

#include "base/terminal/console.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {

/// The section of `jq show` on where the ranks of the latest attempt are, and what they use. Empty
/// for a task without ranks that has no samples.
std::string rank_table(store::Store& store, const store::ViewRow& task, const Screen& screen);

}  // namespace jobq::cli
