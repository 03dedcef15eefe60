#include "clients/cli/remote/answer.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/command_line/program.hpp"
#include "base/quiet_thread.hpp"
#include "base/socket_pair.hpp"
#include "base/subprocess.hpp"
#include "clients/cli/remote/caller.hpp"
#include "clients/cli/remote/output_relay.hpp"
#include "clients/cli/remote/uploads.hpp"
#include "clients/cli/shell/terminal_server.hpp"
#include "queue/protocol/remote_shell.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli::remote {
namespace {

/// Takes in what the caller sends ahead of the command.
Run receive_command(Dialogue& dialogue, const storage::QueuePaths& queue, Caller& caller) {
  const Opening opening = hear_opening(dialogue);
  // The store is closed again at once: a connection must not cross a fork.
  std::optional<storage::Storage> storage;
  if (opening.has_uploads) {
    store::Store store(queue);
    store.require_own_storage();
    storage = store.storage();
  }
  dialogue.say(Ready{.shares_folder = opening.folder && opening.folder->is_here(),
                     .storage = storage ? storage->folder() : ""});
  while (true) {
    Dialogue::Heard heard = dialogue.hear();
    if (const auto* upload = std::get_if<Upload>(&heard.message)) {
      caller.uploads[{.path = upload->folder, .scope = upload->scope}] = {
          .snapshot = receive_upload(dialogue, *upload, storage.value()), .source = upload->source};
    } else if (std::holds_alternative<Text>(heard.message)) {
      caller.text += heard.bytes;
    } else if (auto* run = std::get_if<Run>(&heard.message)) {
      return std::move(*run);
    }
  }
}

int run_as_asked(Run& run, const storage::QueuePaths& queue, Caller& caller,
                 const Runner& run_words) {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): this process never leaves `work`.
  program_invocation_short_name = run.program.data();
  return run_program(0, nullptr, [&](std::span<const std::string> /*none*/) {
    for (const auto& [name, value] : run.display) {
      ::setenv(name.c_str(), value.c_str(), 1);
    }
    ::tzset();
    caller.origin = run.origin;
    if (caller.origin.is_foreign) {
      caller.origin.environment = current_environment();
    } else {
      fs::current_path(caller.origin.cwd);
    }
    run.words.insert(run.words.begin(), {"--queue", queue.database()});
    return run_words(run.words, caller);
  });
}

[[noreturn]] void obey(Dialogue& dialogue, const Subprocess& command, const OutputRelay& relay,
                       File input) {
  while (true) {
    const auto [message, bytes] = dialogue.hear();
    if (const auto* widths = std::get_if<Widths>(&message)) {
      relay.resize(*widths);
    } else if (std::holds_alternative<CtrlC>(message)) {
      command.signal(SIGINT);
    } else if (std::holds_alternative<ReaderGone>(message)) {
      relay.close_stdout();
    } else if (std::holds_alternative<Stdin>(message) &&
               (bytes.empty() || ::send(input.descriptor(), bytes.data(), bytes.size(), 0) < 0)) {
      input = File();
    }
  }
}

[[noreturn]] void attend(Dialogue& dialogue, const storage::QueuePaths& queue,
                         const Runner& run_words) {
  Caller caller;
  Run run = receive_command(dialogue, queue, caller);
  OutputRelay relay(run);
  SocketPair input;
  if (!run.sends_stdin) {
    input.ours = File();
  }
  const auto work = [&] {
    input.ours = File();
    relay.close_outer_ends();
    return run_as_asked(run, queue, caller, run_words);
  };
  const Subprocess command(work,
                           {.descriptors = {input.theirs.descriptor(), relay.out().descriptor(),
                                            relay.err().descriptor()},
                            .isolation = Subprocess::Isolation::own_session,
                            .orphan_signal = SIGHUP});
  caller = {};
  input.theirs = File();

  // Whichever thread is done first ends the process, since the other may be blocked for good.
  quiet_thread([&] {
    try {
      obey(dialogue, command, relay, std::move(input.ours));
    } catch (const protocol::PipeError&) {
      ::_exit(protocol::ssh_failed);
    }
  }).detach();
  try {
    relay.forward(dialogue);
    const auto [status, signal] = command.wait();
    dialogue.say(Exit{.status = status, .signal = signal});
  } catch (const protocol::PipeError&) {
    ::_exit(protocol::ssh_failed);
  }
  ::_exit(0);
}

}  // namespace

int answer(const storage::QueuePaths& queue, const Runner& run_words) {
  std::signal(SIGPIPE, SIG_IGN);
  Dialogue dialogue(protocol::duplicate(STDIN_FILENO), protocol::duplicate(STDOUT_FILENO));
  attend(dialogue, queue, run_words);
}

int answer_on_terminal(const storage::QueuePaths& queue, const Runner& run_words) {
  std::signal(SIGPIPE, SIG_IGN);
  Dialogue dialogue(protocol::duplicate(STDIN_FILENO), protocol::duplicate(STDOUT_FILENO),
                    terminal_silence);
  Caller caller;
  Run run = receive_command(dialogue, queue, caller);
  serve_terminal(dialogue, [&] { return run_as_asked(run, queue, caller, run_words); });
  return 0;
}

}  // namespace jobq::cli::remote
