#include "queue/store/tasks/selection_sql.hpp"

#include <string>

#include "base/errors.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {

Rows query_selection(Database& database, std::string_view sql, const Selection& selection,
                     Bindings more) {
  std::string condition = "1";
  std::vector<Binding> bindings(more);
  const auto require = [&](std::string_view clause, const Binding& binding) {
    condition.append(" AND ").append(clause);
    bindings.push_back(binding);
  };

  const std::string ids = to_column(selection.ids);
  if (!selection.ids.empty()) {
    require("id IN (SELECT value FROM json_each(:selected_ids))", {":selected_ids", ids});
  }
  if (!selection.states.empty()) {
    // Our own names, spelled out so that the planner can choose an index by them.
    std::string states;
    for (const TaskState state : selection.states) {
      states.append(states.empty() ? "'" : ", '").append(name_of(state)).append("'");
    }
    condition += " AND state IN (" + states + ")";
  }
  if (!selection.group.empty()) {
    require("group_name = :selected_group", {":selected_group", selection.group});
  }
  if (!selection.name.empty()) {
    require("name = :selected_name", {":selected_name", selection.name});
  }
  const std::string tags = to_column(selection.tags);
  if (!selection.tags.empty()) {
    require(R"sql(NOT EXISTS (SELECT key, value FROM json_each(:selected_tags)
                              EXCEPT SELECT key, value FROM json_each(tags)))sql",
            {":selected_tags", tags});
  }

  constexpr std::string_view placeholder = "{selected}";
  std::string text(sql);
  text.replace(text.find(placeholder), placeholder.size(), "(" + condition + ")");
  return database.query(text, bindings);
}

std::vector<TaskId> selected_ids(Database& database, const Selection& selection) {
  require_tasks(database, selection.ids);
  std::vector<TaskId> ids;
  Rows row =
      query_selection(database, "SELECT id FROM jq_task WHERE {selected} ORDER BY id", selection);
  while (row.next()) {
    ids.push_back(row.integer("id"));
  }
  return ids;
}

void require_tasks(Database& database, const std::vector<TaskId>& ids) {
  for (const TaskId id : ids) {
    if (!database.exists("SELECT 1 FROM jq_task WHERE id = :id", {{":id", id}})) {
      const bool pruned = id > 0 && id <= last_task_id(database);
      throw UsageError("there is no task " + std::to_string(id) +
                       (pruned ? ": it was pruned" : "") + "; 'jq list' shows the tasks");
    }
  }
}

TaskId last_task_id(Database& database) {
  return database.integer("SELECT seq FROM sqlite_sequence WHERE name = 'jq_task'").value_or(0);
}

}  // namespace jobq::store
