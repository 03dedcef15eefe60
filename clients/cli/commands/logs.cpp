#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/follow/log_stream.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq {
namespace {

void require_rank(Store& store, const RunId& run) {
  const auto ranks = std::ranges::count(read_attempts(store, run.task), run.attempt,
                                        [](const ViewRow& row) { return row.integer("attempt"); });
  if (ranks > 0 && run.rank >= ranks) {
    throw UsageError(std::format("task {} has no rank {}: it has {}, counted from 0", run.task,
                                 run.rank, counted(ranks, "rank")));
  }
}

int logs(const Arguments& arguments, Context& context) {
  const std::optional<int> attempt = arguments.integer("attempt", 1);
  LogRequest request{.run = {.task = read_task_id(arguments.operands[0]),
                             .rank = arguments.integer("rank", 0).value_or(0)},
                     .follow = arguments.has("follow"),
                     .later_attempts = !attempt,
                     .last_lines = arguments.integer("lines", 0)};
  const TaskId id = request.run.task;
  Store& store = context.store();
  const ViewRow task = read_task(store, id);
  const auto latest = static_cast<int>(task.integer("attempts"));
  if (attempt > latest) {
    throw UsageError(std::format("task {} has no attempt {}: it has made {}", id, *attempt,
                                 counted(latest, "attempt")));
  }
  request.run.attempt = attempt.value_or(latest);
  require_rank(store, request.run);

  if (latest == 0) {
    note(std::format("task {0} has not started: it is {1}; see 'jq why {0}'", id,
                     task.text("state")));
  } else if (latest > 1 && !attempt && is_terminal(Stream::err)) {
    note(std::format("task {}, attempt {} (--attempt shows earlier ones):", id, latest));
  }
  stream_log(store, request);
  return 0;
}

}  // namespace

Command logs_command() {
  return {.syntax = {.name = "logs",
                     .summary = "print what a task wrote to stdout and stderr",
                     .operands = task_operand(),
                     .options = {{"follow", "", "go on until the task ends, across retries", 'f'},
                                 {"lines", "N", "start this many lines before the end", 'n'},
                                 {"attempt", "N", "only this attempt (default: the latest)"},
                                 {"rank", "R", "the log of this rank (default: 0)"}},
                     .examples = {{"jq logs -f -n 20 7", "Watch a long run from now on"},
                                  {"jq logs 7 --attempt 1", "See why it was retried"}}},
          .run = logs};
}

}  // namespace jobq
