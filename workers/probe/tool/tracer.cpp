#include "workers/probe/tool/tracer.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <ctime>

#include "base/processes.hpp"

namespace jobq::workers {
namespace {

sigset_t child_signal() {
  sigset_t signals{};
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

/// Until a traced thread changes state; false if the deadline has passed.
bool await_news(Millis deadline) {
  const Millis left = deadline - system_clock().uptime();
  if (left <= Millis(0)) {
    return false;
  }
  const sigset_t signals = child_signal();
  const timespec limit{.tv_sec = left.count() / 1000, .tv_nsec = left.count() % 1000 * 1'000'000};
  ::sigtimedwait(&signals, nullptr, &limit);
  return true;
}

/// Looks and releases, if the thread has paused.
Tracer::Result try_to_finish(int thread, const std::function<void()>& look) {
  // WNOWAIT leaves a signal that it was about to get in the kernel's hands, in case we die now.
  siginfo_t news{};
  if (::waitid(P_PID, static_cast<id_t>(thread), &news,
               WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
    return Tracer::Result::gone;
  }
  if (news.si_pid == 0) {
    return Tracer::Result::unresponsive;
  }
  if (news.si_code != CLD_TRAPPED) {
    ::waitpid(thread, nullptr, WNOHANG | __WALL);  // Only then does its parent hear of its end.
    return Tracer::Result::gone;
  }
  look();
  const bool is_our_pause = news.si_status >> 8 == PTRACE_EVENT_STOP;
  if (::ptrace(PTRACE_DETACH, thread, 0L, is_our_pause ? 0L : long{news.si_status}) != 0) {
    return Tracer::Result::unresponsive;  // It was killed meanwhile, and has yet to be waited for.
  }
  return Tracer::Result::paused;
}

}  // namespace

Tracer::Tracer() {
  const sigset_t signals = child_signal();
  std::signal(SIGCHLD, SIG_DFL);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Tracer::Result Tracer::while_paused(int thread, Millis patience,
                                    const std::function<void()>& look) {
  if (latecomers_.erase(thread) == 0) {
    if (::ptrace(PTRACE_SEIZE, thread, 0L, 0L) != 0) {
      const std::optional<ProcessStatus> status = process_status(thread);
      return status && !status->zombie ? Result::refused : Result::gone;
    }
    ::ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
  }
  const Millis deadline = system_clock().uptime() + patience;
  Result result = try_to_finish(thread, look);
  while (result == Result::unresponsive && await_news(deadline)) {
    release_latecomers();
    result = try_to_finish(thread, look);
  }
  if (result == Result::unresponsive) {
    latecomers_.insert(thread);
  }
  return result;
}

void Tracer::rest(Millis time) {
  const Millis deadline = system_clock().uptime() + time;
  do {
    release_latecomers();
  } while (await_news(deadline));
}

void Tracer::release_latecomers() {
  std::erase_if(latecomers_,
                [](int thread) { return try_to_finish(thread, [] {}) != Result::unresponsive; });
}

}  // namespace jobq::workers
