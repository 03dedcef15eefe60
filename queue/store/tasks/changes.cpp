#include "queue/store/tasks/changes.hpp"

#include <utility>

#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {

Changes sort_selection(Database& db, const Selection& selection, const Objection& objection) {
  require_tasks(db, selection.ids);
  Changes changes;
  Rows row =
      query_selection(db, "SELECT id, state FROM jq_task WHERE {selected} ORDER BY id", selection);
  while (row.next()) {
    const TaskId id = row.integer("id");
    const auto state = row.named<TaskState>("state");
    if (std::string reason = objection(id, state); reason.empty()) {
      changes.changed.push_back(id);
    } else {
      changes.untouched.push_back({.id = id, .state = state, .reason = std::move(reason)});
    }
  }
  return changes;
}

}  // namespace jobq::store
