#include "clients/cli/shell/shell_task.hpp"

#include <poll.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <format>
#include <system_error>
#include <thread>

#include "base/argv.hpp"
#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/cli/shell/terminal_server.hpp"

namespace jobq::cli {
namespace {

/// Longer than SSH may take to connect. Only a client that died with its clean-up lets it run out.
constexpr Millis wait_for_client = std::chrono::seconds(30);
constexpr Millis wait_for_listener = std::chrono::seconds(10);
constexpr Millis wait_for_cancel = std::chrono::seconds(2);

/// A socket on which `bind` or `connect` has succeeded; else a closed File.
File open_shell_socket(const std::string& name, decltype(&::connect) action) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("jobq-shell-" + name).copy(&address.sun_path[1], sizeof(address.sun_path) - 1);
  File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto* const general = reinterpret_cast<const sockaddr*>(&address);
  return action(socket.descriptor(), general, sizeof(address)) == 0 ? std::move(socket) : File();
}

bool leads_to_own_user(const File& socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return ::getsockopt(socket.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

/// The socket is gone afterwards, so there is no second client.
File accept_client(const std::string& name) {
  const File listener = open_shell_socket(name, ::bind);
  if (!listener || ::listen(listener.descriptor(), SOMAXCONN) != 0) {
    throw_errno("listen on", "the shell's socket");
  }
  const Millis limit = system_clock().uptime() + wait_for_client;
  for (Millis left = wait_for_client; left > Millis(0); left = limit - system_clock().uptime()) {
    pollfd waiting{.fd = listener.descriptor(), .events = POLLIN};
    if (::poll(&waiting, 1, static_cast<int>(left.count())) > 0) {
      if (File client(::accept4(listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
          leads_to_own_user(client)) {
        return client;
      }
    }
  }
  throw UserError("no terminal came within " + format_duration(wait_for_client) +
                  "; run 'jq shell' again");
}

std::string users_shell(const Environment& environment) {
  // $SHELL may have come from a host with other programs.
  const passwd* const account = ::getpwuid(::getuid());
  for (const std::string& shell :
       {value_of(environment, "SHELL"), std::string(account ? account->pw_shell : "")}) {
    if (::access(shell.c_str(), X_OK) == 0) {
      return shell;
    }
  }
  return "/bin/sh";
}

int become_shell(std::vector<std::string> command) {
  ::unsetenv(shell_socket_variable);
  const std::vector<char*> words = argv_of(command);
  ::execvp(words.front(), words.data());
  const std::string cause = std::generic_category().message(errno);
  report_error(std::format("cannot run {}: {}", quote(command.front()), cause));
  return 127;
}

/// Until `from` ends, or `to` is closed.
void copy_stream(int from, const File& to) {
  std::string buffer(1 << 16, '\0');
  try {
    for (ssize_t count = 0; (count = ::read(from, buffer.data(), buffer.size())) > 0;) {
      to.write({buffer.data(), static_cast<std::size_t>(count)});
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the ends report a cut.
  }
}

}  // namespace

int serve_shell(std::span<const std::string> command) {
  const Environment environment = current_environment();
  if (value_of(environment, "JQ_ATTEMPT") != "1") {
    throw UserError("a shell starts only once, since nobody waits for it again; run 'jq shell'");
  }
  std::vector<std::string> words(command.begin(), command.end());
  if (words.empty()) {
    words = {users_shell(environment)};
  }
  std::signal(SIGPIPE, SIG_IGN);
  File client = accept_client(value_of(environment, shell_socket_variable));
  File from_client = protocol::duplicate(client.descriptor());
  try {
    remote::Dialogue dialogue(std::move(from_client), std::move(client), remote::terminal_silence);
    const remote::Exit exit = serve_terminal(dialogue, [&] { return become_shell(words); });
    // The status is that of whatever was typed last. As a failure, it would count against the GPU.
    note(std::format("the shell ended with status {}", exit.status));
    return 0;
  } catch (const protocol::PipeError&) {
    // The shell saves its history meanwhile, and the task mostly ends as cancelled, not as failed.
    std::this_thread::sleep_for(wait_for_cancel);
    throw;
  }
}

int attach_shell(const std::string& name) {
  const Millis limit = system_clock().uptime() + wait_for_listener;
  File socket;
  while (!(socket = open_shell_socket(name, ::connect))) {
    if (system_clock().uptime() > limit) {
      throw UserError("no shell is waiting on its host");
    }
    std::this_thread::sleep_for(Millis(20));
  }
  if (!leads_to_own_user(socket)) {
    throw UserError("its worker runs as another user");
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::thread([&] {
    copy_stream(STDIN_FILENO, socket);
    ::shutdown(socket.descriptor(), SHUT_WR);
  }).detach();
  copy_stream(socket.descriptor(), File(STDOUT_FILENO));
  ::_exit(0);  // The other thread may be blocked for good.
}

}  // namespace jobq::cli
