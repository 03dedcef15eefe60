#include <algorithm>
#include <array>
#include <format>
#include <set>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/follow/pacer.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "clients/cli/remote/connection.hpp"
#include "clients/cli/shell/awaited_signals.hpp"
#include "clients/cli/shell/clean_up_process.hpp"
#include "clients/cli/shell/shell_host.hpp"
#include "clients/cli/shell/shell_task.hpp"
#include "clients/cli/shell/terminal_client.hpp"
#include "clients/cli/submit.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/tasks/control.hpp"

namespace jobq::cli {
namespace {

/// What outlives a hang-up and SIGTERM holds the GPU for nobody.
constexpr Millis shell_grace = std::chrono::seconds(5);

Options shell_options() {
  constexpr auto names = std::to_array<std::string_view>({"name",         "group",
                                                          "tag",          "after",
                                                          "after-any",    "after-failure",
                                                          "after-group",  "priority",
                                                          "preempt",      "timeout",
                                                          "deadline",     "cpus",
                                                          "memory",       "gpus",
                                                          "gpu-type",     "pool",
                                                          "label",        "volume",
                                                          "queue-volume", "data",
                                                          "env",          "from-checkpoint",
                                                          "cwd",          "upload",
                                                          "upload-limit", "image"});
  Options options = enqueue_options();
  std::erase_if(options,
                [&](const Option& option) { return std::ranges::count(names, option.name) == 0; });
  return options;
}

intake::TaskRequest shell_request(const Arguments& arguments, const Environment& environment,
                                  const std::string& socket) {
  intake::TaskRequest request = read_task_request(arguments);
  TaskSpec& spec = request.spec;
  spec.program.command.insert(spec.program.command.begin(),
                              {"jobq", std::string(serve_shell_word)});
  spec.name = spec.name.empty() ? "shell" : spec.name;
  spec.policy.grace = shell_grace;
  spec.env[shell_socket_variable] = socket;
  for (const char* name : remote::terminal_variables) {
    if (std::string value = value_of(environment, name); !value.empty()) {
      spec.env.try_emplace(name, std::move(value));
    }
  }
  return request;
}

/// A shell has no other attempt.
std::optional<store::ViewRow> first_attempt(store::Store& store, TaskId id) {
  const std::vector<store::ViewRow> ranks = store::read_ranks(store, id, 1);
  return ranks.empty() ? std::nullopt : std::optional(ranks.front());
}

/// Each kind of reason is told once.
void tell_why_it_waits(store::Store& store, TaskId id, std::set<std::string>& told) {
  const store::Explanation explanation = store::explain_task(store, id);
  if (explanation.state == TaskState::running || has_ended(explanation.state)) {
    return;
  }
  for (const store::Reason& reason : explanation.reasons) {
    if (reason.kind != "free" && told.insert(reason.kind).second) {
      note(std::format("task {} is waiting: {}", id, reason.detail));
    }
  }
}

/// Its attempt, once that has a process. Nullopt if it has ended instead.
std::optional<store::ViewRow> await_turn(store::Store& store, TaskId id,
                                         const CleanUpProcess& canceller) {
  const AwaitedSignals interrupts{SIGINT};
  TaskBell bell(store);
  Pacer telling(store.clock(), Millis(500));
  std::set<std::string> told;
  while (!has_ended(store::read_task(store, id).state())) {
    if (interrupts.take() != 0) {
      canceller.run_now();
      note(std::format("cancelled task {}", id));
      die_by(SIGINT);
    }
    require_terminal_for_shell();  // Under nohup, nothing else tells that it was closed.
    std::optional<store::ViewRow> attempt = first_attempt(store, id);
    if (attempt && attempt->has("outcome")) {
      break;
    }
    if (attempt && attempt->has("pid")) {
      return attempt;
    }
    telling.run_if_due([&] { tell_why_it_waits(store, id, told); });
    bell.wait(Millis(100));
  }
  return std::nullopt;
}

/// So that the GPU is free when the prompt is back. Files on their way home may take longer.
void await_attempts_end(store::Store& store, TaskId id) {
  TaskBell bell(store);
  const Millis limit = store.clock().uptime() + shell_grace + std::chrono::seconds(2);
  while (!store::has_run_ended(store, {.task = id, .attempt = 1}) &&
         store.clock().uptime() < limit) {
    bell.wait(Millis(100));
  }
}

/// For a shell that did not end by itself. `cut` is what the connection has to say, if any.
int report_early_end(store::Store& store, TaskId id, const std::string& cut) {
  const std::optional<store::ViewRow> attempt = first_attempt(store, id);
  const std::string outcome = attempt ? attempt->text("outcome") : "";
  if (outcome == name_of(Outcome::timeout)) {
    note(std::format("task {} has reached its --timeout", id));
    return timed_out;
  }
  if (outcome == name_of(Outcome::stopped) || outcome == name_of(Outcome::lost)) {
    report_error(std::format("task {} was {}, and a shell cannot resume; run 'jq shell' again", id,
                             outcome));
    return 1;
  }
  if (!cut.empty() && (outcome.empty() || outcome == name_of(Outcome::failed))) {
    report_error(std::format("cut off from the shell of task {}: {}", id, cut));
    return protocol::ssh_failed;
  }
  const store::ViewRow task = store::read_task(store, id);
  const std::string error = task.text("error");
  report_error(
      std::format("task {} {}{}{}", id, name_of(task.state()), error.empty() ? "" : ": ", error));
  return 1;
}

void announce(const store::ViewRow& attempt) {
  const std::string gpus = attempt.text("gpus");
  note(std::format("task {} runs on {}{} until you exit", attempt.text("task"),
                   attempt.text("host"), gpus.empty() ? "" : " and holds GPU " + gpus));
}

int shell(const Arguments& arguments, Context& context) {
  require_terminal_for_shell();
  const std::string socket = random_name() + random_name();
  const intake::TaskRequest request = shell_request(arguments, context.environment(), socket);
  const Origin origin = origin_of(context);
  intake::Submission submission = make_submission(intake::one_request(request), origin, context);

  const CleanUpProcess canceller([paths = context.paths()](const std::string& told) {
    if (const std::optional<TaskId> task = read_integer(told)) {
      store::Store own_connection(paths);
      store::cancel_tasks(own_connection, {.ids = {*task}});
    }
  });
  store::Store& store = context.store();
  require_reachable_pool(store, submission.needs().front());
  const TaskId id = submit(submission, origin, context).front();
  canceller.tell(std::to_string(id));

  const std::optional<store::ViewRow> attempt = await_turn(store, id, canceller);
  if (!attempt) {
    return report_early_end(store, id, "");
  }
  const store::WorkerRecord worker =
      store::find_worker(store.database(), attempt->integer("worker"))
          .value_or(store::WorkerRecord());
  const remote::Connection connection(attach_command(store, worker, socket),
                                      remote::terminal_silence);
  announce(*attempt);
  try {
    const int status = attach_terminal(*connection.dialogue()).status;
    canceller.dismiss();
    await_attempts_end(store, id);
    return status;
  } catch (const protocol::PipeError& error) {
    require_terminal_for_shell();
    const std::string complaint = connection.failure().complaint;
    await_attempts_end(store, id);
    return report_early_end(store, id, complaint.empty() ? error.what() : complaint);
  }
}

}  // namespace

Command shell_command() {
  return {.syntax = {.name = "shell",
                     .summary = "wait for GPUs, and hold them in an interactive shell",
                     .details = "It runs your shell, or COMMAND, as a task on the queue's host or "
                                "on a host of an ssh pool. When that ends or is cut off, all that "
                                "it started is ended too. The exit status is the shell's, and 124 "
                                "for a time-out.",
                     .operands = {.usage = "[--] [COMMAND...]", .are_command = true},
                     .options = shell_options(),
                     .examples = {{"jq shell --gpus 1 --timeout 1h", "A GPU for an hour"},
                                  {"jq shell --pool lab --gpus 1 --upload . -- ipython",
                                   "On another host, with this folder's code"}}},
          .run = shell};
}

}  // namespace jobq::cli
