#include "queue/store/runs/damage.hpp"

#include <format>
#include <string>

#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/tasks/graph.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::store {
namespace {

std::string with_next_step(TaskId task, const DamagedRowError& error) {
  return std::format("{}; run 'jq doctor', and enqueue task {} anew", error.what(), task);
}

}  // namespace

std::optional<Program> program_or_fail(Writer& writer, TaskId task) {
  try {
    Rows row = writer.db.query(
        R"sql(
        SELECT command, shell, job, params, image, class, data, parameter_data
        FROM jq_task WHERE id = :id)sql",
        {{":id", task}});
    row.next();
    Program program = program_of(row);
    if (program.command.empty() && program.job.empty()) {
      throw DamagedRowError("a record in the queue is damaged: it has no command");
    }
    object_in_column(program.params);
    data_of(row);
    needs_of_class(writer.db, row.integer("class"));
    return program;
  } catch (const DamagedRowError& error) {
    end_task(writer, task, TaskState::failed, with_next_step(task, error));
    return std::nullopt;
  }
}

void fail_damaged_run(Writer& writer, const RunId& run, const DamagedRowError& error) {
  close_run(writer, run, {.outcome = Outcome::failed, .error = with_next_step(run.task, error)});
}

}  // namespace jobq::store
