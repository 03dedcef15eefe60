#include "clients/cli/remote/child.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

namespace jobq::remote {
namespace {

[[noreturn]] void be_child(const std::array<const File*, 3>& streams,
                           const std::function<int()>& work) noexcept {
  ::setsid();
  for (const int number : {SIGHUP, SIGINT, SIGPIPE}) {
    std::signal(number, SIG_DFL);
  }
  ::prctl(PR_SET_PDEATHSIG, SIGHUP);
  for (int number = 0; const File* stream : streams) {
    ::dup2(stream->descriptor(), number++);
  }
  ::_exit(work());
}

int fork_for_waiting() {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the status would be lost.
  return ::fork();
}

}  // namespace

Child::Child(const std::array<const File*, 3>& streams, const std::function<int()>& work)
    : pid_(fork_for_waiting()) {
  if (pid_ < 0) {
    throw_errno("start", "a process");
  }
  if (pid_ == 0) {
    be_child(streams, work);
  }
}

Child::~Child() {
  signal(SIGHUP);
  ::waitpid(pid_, nullptr, WNOHANG);
}

void Child::signal(int number) const {
  ::kill(pid_, number);
}

// It is not reaped, so its id cannot pass to another process while it may still be signalled.
std::optional<Child::End> Child::look(int options) const {
  siginfo_t end{};
  TEMP_FAILURE_RETRY(::waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOWAIT | options));
  if (end.si_pid == 0) {
    return std::nullopt;
  }
  return end.si_code == CLD_EXITED ? End{.status = end.si_status}
                                   : End{.status = 128 + end.si_status, .signal = end.si_status};
}

Child::End Child::wait() const {
  return look(0).value();
}

std::optional<Child::End> Child::wait(Millis limit) const {
  const Millis deadline = system_clock().uptime() + limit;
  while (!look(WNOHANG) && system_clock().uptime() < deadline) {
    std::this_thread::sleep_for(Millis(1));
  }
  return look(WNOHANG);
}

}  // namespace jobq::remote
