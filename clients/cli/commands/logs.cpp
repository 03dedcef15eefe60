#include <format>

#include "base/terminal/console.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/follow/log_stream.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

int logs(const Arguments& arguments, Context& context) {
  const std::optional<int> attempt = arguments.integer("attempt", 1);
  const TaskId id = read_task_id(arguments.operands[0]);
  const int rank = arguments.integer("rank", 0).value_or(0);
  const std::optional<int> lines = arguments.integer("lines", 0);
  store::Store& store = context.store();
  const store::ViewRow task = store::read_task(store, id);
  const int latest = task.small("attempts");
  const RunId run = store::choose_run(store, task, attempt, rank);

  if (latest == 0) {
    note(std::format("task {0} has not started: it is {1}; see 'jq why {0}'", id,
                     task.text("state")));
  } else if (latest > 1 && !attempt && is_terminal(Stream::err)) {
    note(std::format("task {}, attempt {} (--attempt shows earlier ones):", id, latest));
  }
  stream_log(store, {.run = run,
                     .follow = arguments.has("follow"),
                     .later_attempts = !attempt,
                     .last_lines = lines});
  return 0;
}

}  // namespace

Command logs_command() {
  return {
      .syntax = {.name = "logs",
                 .summary = "print what a task wrote to stdout and stderr",
                 .operands = task_operand(),
                 .options = {{"follow", "", "go on until the task ends, across retries", 'f'},
                             {"lines", "N",
                              "start this many lines before the end; a progress bar is one", 'n'},
                             {"attempt", "N", "only this attempt (default: the latest)"},
                             {"rank", "R", "the log of this rank (default: 0)"}},
                 .examples = {{"jq logs -f -n 20 7", "Watch a long run from now on"},
                              {"jq logs 7 --attempt 1", "See why it was retried"}}},
      .run = logs};
}

}  // namespace jobq::cli
