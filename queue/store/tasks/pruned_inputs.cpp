#include "queue/store/tasks/pruned_inputs.hpp"

#include <algorithm>
#include <format>

#include "queue/model/placeholders.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/tasks/children.hpp"

namespace jobq::store {

std::vector<PrunedInput> find_pruned_inputs(Database& db, TaskId first, TaskId last) {
  std::vector<PrunedInput> found;
  for (Rows row = db.query(R"sql(
           SELECT DISTINCT task, depends_on FROM jq_dependency JOIN jq_task ON id = depends_on
           WHERE task BETWEEN :first AND :last AND files_pruned ORDER BY task)sql",
                           {{":first", first}, {":last", last}});
       row.next();) {
    found.push_back({.task = row.integer("task"), .input = row.integer("depends_on")});
  }
  return found;
}

std::string objection_to(Database& db, const PrunedInput& pruned) {
  Rows row = db.query(R"sql(
      SELECT command, shell, job, params, image,
        attachment IS NOT NULL AND (SELECT attachment FROM jq_task WHERE id = :input) IS NOT NULL
          AS are_functions,
        EXISTS (SELECT 1 FROM jq_dependency WHERE (task, depends_on, kind) = (:task, :input, 'after'))
          AS needs_success
      FROM jq_task WHERE id = :task)sql",
                      {{":task", pruned.task}, {":input", pruned.input}});
  row.next();
  const Program program = program_of(row);
  const auto is_named_for = [&](RunPlaceholder::Field field) {
    return std::ranges::any_of(input_names_used(program, field), [&](const std::string& name) {
      return find_input(inputs_of(db, pruned.task), name).id == pruned.input;
    });
  };
  const auto lacks = [&](std::string_view what) {
    return std::format(
        "it needs the {0} of task {1}, whose files were pruned; make them again with "
        "'jq retry --fresh {1}'",
        what, pruned.input);
  };
  // Functions and jobs read their inputs without a placeholder.
  const bool reads_input = row.flag("needs_success");
  if (reads_input && row.flag("are_functions")) {
    return lacks("value");
  }
  if (is_named_for(RunPlaceholder::Field::output)) {
    return lacks("output");
  }
  const bool needs_checkpoint =
      (reads_input && !program.job.empty()) || is_named_for(RunPlaceholder::Field::checkpoint);
  return needs_checkpoint && !latest_checkpoint(db, owner_of_files(db, pruned.input))
             ? lacks("checkpoint")
             : "";
}

}  // namespace jobq::store
