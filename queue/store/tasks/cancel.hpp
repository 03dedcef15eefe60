#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "queue/store/writer.hpp"

namespace jobq::store {

/// The reason of a child that was not stopped for its own sake, and so resumes with its parent.
inline constexpr std::string_view stopped_with_parent = "it ended early with its parent";

/// Cancels these unfinished tasks, which are sorted, and their unfinished descendants. Those that
/// run end once their workers have stopped them. Returns them all, sorted.
std::vector<TaskId> cancel_with_children(Writer& writer, const std::vector<TaskId>& tasks);

/// The same, but they end as skipped and unneeded, and the topmost with `reason`. One that is being
/// cancelled still ends as cancelled.
std::vector<TaskId> stop_with_children(Writer& writer, const std::vector<TaskId>& tasks,
                                       std::string_view reason);

/// Cancels the tasks whose deadline has passed.
void cancel_overdue(Writer& writer);

std::optional<Instant> next_deadline(Database& db);

}  // namespace jobq::store
