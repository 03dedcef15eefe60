#include "clients/cli/shell/clean_up_process.hpp"

#include <csignal>

#include "base/command_line/program.hpp"
#include "clients/cli/shell/awaited_signals.hpp"

namespace jobq::cli {
namespace {

int clean_up_at_end(SocketPair& sockets, const std::function<void(const std::string&)>& clean_up) {
  // `pkill jq` reaches this process too.
  const AwaitedSignals held_back{SIGHUP, SIGINT, SIGTERM, SIGPIPE};
  sockets.ours = File();
  return run_program(0, nullptr, [&](std::span<const std::string> /*none*/) {
    clean_up(sockets.theirs.read_rest());
    return 0;
  });
}

}  // namespace

CleanUpProcess::CleanUpProcess(const std::function<void(const std::string&)>& clean_up)
    : child_([&] { return clean_up_at_end(sockets_, clean_up); },
             {.isolation = Subprocess::Isolation::own_session}) {
  sockets_.theirs = File();
}

void CleanUpProcess::tell(std::string_view text) const {
  ::send(sockets_.ours.descriptor(), text.data(), text.size(), MSG_NOSIGNAL);
}

void CleanUpProcess::run_now() const {
  ::shutdown(sockets_.ours.descriptor(), SHUT_WR);
  static_cast<void>(child_.wait());
}

void CleanUpProcess::dismiss() const {
  child_.signal(SIGKILL);
}

}  // namespace jobq::cli
