#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/follow/log_stream.hpp"
#include "clients/cli/interrupt.hpp"
#include "clients/cli/like.hpp"
#include "clients/cli/submit.hpp"
#include "clients/display/formats.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/tasks/control.hpp"

namespace jobq::cli {
namespace {

/// Of the last attempt's ranks, the one whose error the task has.
const store::ViewRow& run_at_fault(const std::vector<store::ViewRow>& attempts,
                                   const std::string& error) {
  const auto found = std::ranges::find_if(attempts, [&](const store::ViewRow& run) {
    return run.integer("attempt") == attempts.back().integer("attempt") && run.has("error") &&
           error.ends_with(run.text("error"));
  });
  return found == attempts.end() ? attempts.back() : *found;
}

int status_of_failure(const store::ViewRow& last) {
  if (last.text("outcome") == name_of(Outcome::timeout)) {
    return timed_out;
  }
  if (const int signal = last.small("signal"); signal != 0) {
    return 128 + signal;
  }
  return std::max(last.small("exit_code"), 1);
}

int report_end(store::Store& store, TaskId id) {
  const store::ViewRow task = store::read_task(store, id);
  if (task.state() == TaskState::succeeded) {
    return 0;
  }
  const std::string error = task.text("error");
  const std::vector<store::ViewRow> attempts = store::read_attempts(store, id);
  const store::ViewRow* const at_fault = task.state() == TaskState::failed && !attempts.empty()
                                             ? &run_at_fault(attempts, error)
                                             : nullptr;
  // The rest of the error is the end of the output, which for rank 0 has just been printed.
  note(std::format("task {} {}{}{}", id, name_of(task.state()), error.empty() ? "" : ": ",
                   first_line(error)));
  if (at_fault != nullptr && at_fault->integer("rank") > 0) {
    note(std::format("see 'jq logs {} --rank {}'", id, at_fault->integer("rank")));
  }
  return at_fault != nullptr ? status_of_failure(*at_fault) : 1;
}

int run(const Arguments& arguments, Context& context) {
  const WantedTask wanted = read_wanted_task(arguments, context);
  intake::Submission submission(intake::one_request(wanted.request), wanted.read_at,
                                intake::limits::call, wanted.uploads);
  if (submission.size() != 1) {
    throw UsageError("'jq run' runs one task; for several, use 'jq enqueue' and 'jq wait'");
  }
  const TaskId id = submit(submission, wanted.origin, context).front();
  store::Store& store = context.store();

  const Interrupt interrupt([id, paths = store.paths()] {
    note(std::format("cancelling task {}; press Ctrl-C again to stop waiting for it", id));
    store::Store own_connection(paths);
    store::cancel_tasks(own_connection, {.ids = {id}});
  });
  const TaskState state = store::read_task(store, id).state();
  if (state == TaskState::held || state == TaskState::waiting) {
    note(std::format("task {0} is {1}; see 'jq why {0}'", id, name_of(state)));
  }
  if (!has_ended(state)) {
    warn_of_misfits(submission.needs(), context);
  }
  stream_log(store, {.run = {.task = id}, .follow = true, .later_attempts = true});
  interrupt.pass_on();
  return report_end(store, id);
}

}  // namespace

Command run_task_command() {
  return {
      .syntax = {.name = "run",
                 .summary = "add a task, print its output, and exit as it does",
                 .details = "Ctrl-C cancels the task. The exit status is the task's own, 128+N "
                            "for signal N, 124 for a time-out, and 1 if it gave none. "
                            "'jq enqueue --help' explains placeholders.",
                 .operands = {.usage = "[--] [COMMAND...]", .are_command = true},
                 .options = enqueue_options() + like_options(),
                 .examples = {{"jq run --gpus 1 -- python train.py", "Wait for a GPU, and watch"},
                              {"jq run --job train --param data=line", "Try a registered job"}}},
      .run = run};
}

}  // namespace jobq::cli
