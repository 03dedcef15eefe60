#pragma once

#include <string_view>
#include <vector>

#include "queue/model/selection.hpp"
#include "queue/store/database.hpp"

namespace jobq::store {

/// Runs `sql` with `{selected}` replaced by a condition on the columns id, state, group_name, name
/// and tags, which both jq_task and the `tasks` view have. Users' values stay bound parameters.
Rows query_selection(Database& database, std::string_view sql, const Selection& selection,
                     Bindings more = {});

/// In order. Throws UsageError if the selection names an id that does not exist.
std::vector<TaskId> selected_ids(Database& database, const Selection& selection);

/// Throws UsageError, naming the first of `ids` that does not exist.
void require_tasks(Database& database, const std::vector<TaskId>& ids);

/// The highest id ever given out.
TaskId last_task_id(Database& database);

}  // namespace jobq::store
