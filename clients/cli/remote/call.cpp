#include "clients/cli/remote/call.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <format>
#include <system_error>

#include "base/installation.hpp"
#include "base/process_limits.hpp"
#include "base/quiet_thread.hpp"
#include "clients/cli/interrupt.hpp"
#include "clients/cli/remote/caller_files.hpp"
#include "clients/cli/remote/connection.hpp"
#include "clients/cli/remote/display.hpp"
#include "clients/cli/remote/uploads.hpp"
#include "clients/cli/shell/terminal_client.hpp"
#include "clients/cli/submit.hpp"
#include "clients/display/port_links.hpp"
#include "queue/storage/git_state.hpp"

namespace jobq::cli::remote {
namespace {

bool is_shell(const Call& command) {
  return command.words.front() == "shell";
}

bool adds_tasks(const Call& command) {
  const std::string& name = command.words.front();
  return name == "enqueue" || name == "run" || name == "submit" || name == "sweep" ||
         is_shell(command);
}

/// What the user must know if the command was started, and its end is unknown.
std::string what_may_have_happened(const Call& command) {
  const std::string& name = command.words.front();
  if (name == "enqueue" || name == "submit" || name == "sweep") {
    return "the tasks may have been added, all or none: look at 'jq list' before you add them "
           "again, or give each a --key";
  }
  if (name == "run") {
    return "the task may have been added, and if so it goes on: look at 'jq list', then use "
           "'jq logs -f' or 'jq cancel'";
  }
  if (is_shell(command)) {
    return "the shell ends there within a minute, and gives back its GPUs";
  }
  if (name == "pool") {
    return "machines and their tasks may still be running; see 'jq pool list', then run this again";
  }
  return name == "wait" || name == "logs" ? "the tasks go on; run this again"
                                          : "the command may or may not have finished there";
}

/// Stdout if it is a pipe, on which `poll` reports the reader's end and nothing else; else -1.
int watchable_output() {
  const bool is_write_only = (::fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY;
  return is_write_only && ::fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0 ? STDOUT_FILENO : -1;
}

/// Does all that comes before the start of the command.
Run prepare(Dialogue& dialogue, const Call& command, const CallerFiles& files,
            const Context& context) {
  std::error_code no_folder;
  Origin origin = adds_tasks(command) ? origin_of(context)
                                      : Origin{.cwd = fs::current_path(no_folder),
                                               .environment = context.environment(),
                                               .umask = describe_own_umask()};
  dialogue.say(Opening{.version = std::string(jobq_version()),
                       .folder = no_folder ? std::nullopt : FolderIdentity::of(origin.cwd),
                       .has_uploads = !files.uploads.empty()});
  if (adds_tasks(command)) {
    origin.git = storage::git_state(origin.cwd);
  }
  const Ready ready = dialogue.expect<Ready>().first;

  for (const auto& [written, limit] : files.uploads) {
    // A host that shares the folder takes a project's code itself, if the pool needs it.
    if (written.scope != intake::UploadScope::code || !ready.shares_folder) {
      send_upload(dialogue, written, origin, ready.storage, limit);
    }
  }
  for (std::size_t at = 0; at < files.text.size(); at += protocol::Channel::largest_payload) {
    dialogue.say(Text{},
                 std::string_view(files.text).substr(at, protocol::Channel::largest_payload));
  }
  origin.is_foreign = !ready.shares_folder;
  if (origin.is_foreign) {
    origin.environment.clear();
  }
  Run run{.program = std::string(program_name()),
          .words = command.words,
          .origin = origin,
          .sends_stdin = command.words.front() == "api"};
  describe_display(run, context.environment());
  if (is_shell(command)) {
    for (const char* name : terminal_variables) {
      run.display[name] = value_of(context.environment(), name);
    }
  }
  return run;
}

/// The command may have ended meanwhile, and its last words may be waiting to be read.
void mention(Dialogue& dialogue, const Message& message, std::string_view bytes = {}) {
  try {
    dialogue.say(message, bytes);
  } catch (const protocol::PipeError&) {  // NOLINT(bugprone-empty-catch)
    // Reading will find the end.
  }
}

void send_stdin(Dialogue& dialogue) {
  std::string buffer(1 << 16, '\0');
  for (ssize_t count = 1; count > 0;) {
    count = TEMP_FAILURE_RETRY(::read(STDIN_FILENO, buffer.data(), buffer.size()));
    mention(dialogue, Stdin{}, std::string_view(buffer.data(), std::max<ssize_t>(count, 0)));
  }
}

Exit follow(Dialogue& dialogue, const Call& command, Widths widths) {
  for (int watched = watchable_output();;) {
    const std::optional<Dialogue::Heard> heard = dialogue.hear_unless(watched);
    if (!heard) {
      mention(dialogue, ReaderGone{});
      watched = -1;
    } else if (const auto* exit = std::get_if<Exit>(&heard->message)) {
      return *exit;
    } else if (const auto* output = std::get_if<Output>(&heard->message)) {
      output->is_stderr ? print_to_stderr(heard->bytes) : command.output(heard->bytes);
    }
    if (const Widths now = current_widths(); now.out != widths.out || now.err != widths.err) {
      mention(dialogue, widths = now);
    }
  }
}

int start_and_follow(const Connection& connection, const Call& command, const Run& run) {
  const Interrupt interrupt([shared = connection.dialogue()] { mention(*shared, CtrlC{}); });
  connection.dialogue()->say(run);
  if (run.sends_stdin) {
    quiet_thread([shared = connection.dialogue()] { send_stdin(*shared); }).detach();
  }
  const Exit exit = follow(*connection.dialogue(), command, run.widths);
  if (exit.signal == SIGINT) {
    interrupt.pass_on();
  }
  return exit.status;
}

}  // namespace

int call(const protocol::QueueAddress& address, const Call& command, const Context& context) {
  if (is_shell(command)) {
    require_terminal_for_shell();
  }
  const CallerFiles files = adds_tasks(command)
                                ? CallerFiles::of(command.words.front(), command.arguments)
                                : CallerFiles();
  const Connection connection =
      is_shell(command) ? Connection::for_terminal(address) : Connection(address);
  Dialogue& dialogue = *connection.dialogue();

  Run run;
  try {
    run = prepare(dialogue, command, files, context);
    run.display[display::logins_variable] =
        display::logins_through(address.target, context.environment());
  } catch (const protocol::PipeError& error) {
    auto [status, complaint] = connection.failure();
    if (complaint.empty()) {
      complaint = std::format("{}; check that 'ssh {} jobq version' works", error.what(),
                              address.target.host);
    }
    throw CallFailed(
        std::format("{} {}: {}", adds_tasks(command) ? "no task was added to" : "cannot use",
                    address.text, complaint),
        status);
  }

  try {
    if (is_shell(command)) {
      dialogue.say(run);
      return attach_terminal(dialogue).status;
    }
    return start_and_follow(connection, command, run);
  } catch (const protocol::PipeError& error) {
    const std::string complaint = connection.failure().complaint;
    throw CallFailed(
        std::format("cut off from {} ({}); {}", address.text,
                    complaint.empty() ? error.what() : complaint, what_may_have_happened(command)),
        protocol::ssh_failed);
  } catch (const std::system_error& error) {
    throw UserError(std::format("{}; {}", error.what(), what_may_have_happened(command)));
  }
}

}  // namespace jobq::cli::remote
