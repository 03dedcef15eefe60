#include "workers/keeper/children.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <iterator>
#include <sstream>

#include "base/processes.hpp"
#include "workers/keeper/helpers.hpp"

namespace jobq::workers {
namespace {

/// With zombies. No descendant is missed: one child above it stays listed until we reap that.
std::vector<int> own_children() {
  if (const std::optional<std::string> listed = read_file("/proc/thread-self/children")) {
    std::istringstream pids(*listed);
    return {std::istream_iterator<int>(pids), std::istream_iterator<int>()};
  }
  std::vector<int> pids;
  for (const ProcessStatus& process : all_processes()) {
    if (process.parent == ::getpid()) {
      pids.push_back(process.pid);
    }
  }
  return pids;
}

/// A warm process leads a group, in which a fork of it stays until that becomes a task.
std::vector<int> without(const std::vector<int>& spared, std::vector<int> pids) {
  if (!spared.empty()) {
    std::erase_if(pids, [&](int pid) { return std::ranges::count(spared, ::getpgid(pid)) > 0; });
  }
  return pids;
}

}  // namespace

Children::Children() {
  sigset_t taken{};
  sigemptyset(&taken);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ}) {
    sigaddset(&taken, signal);
  }
  ::sigprocmask(SIG_SETMASK, &taken, nullptr);
  // An ignored signal stays ignored through exec, and shells and nohup ignore several.
  for (int signal = 1; signal < NSIG; ++signal) {
    std::signal(signal, SIG_DFL);
  }
  signals_ = File(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_ || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    throw_errno("watch", "child processes");
  }
}

bool Children::take_signals() const {
  bool terminated = false;
  signalfd_siginfo signal{};
  while (::read(descriptor(), &signal, sizeof(signal)) > 0) {
    terminated |= signal.ssi_signo == SIGTERM;
  }
  return terminated;
}

Children::Reaped Children::reap(int pid, const std::vector<int>& spared) {
  Reaped reaped;
  int status = 0;
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
    if (ended == pid) {
      reaped.status = status;
    }
  }
  reaped.none_left =
      ended < 0 ? errno == ECHILD : !spared.empty() && without(spared, own_children()).empty();
  return reaped;
}

void Children::terminate_all(const std::vector<int>& spared) {
  std::vector<int> pids = without(spared, descendants_of({::getpid()}, all_processes()));
  const std::set<int> helpers = helpers_of_trainers(pids);
  std::erase_if(pids, [&](int pid) { return helpers.contains(pid); });
  for (const int pid : pids) {
    ::kill(pid, SIGTERM);
    ::kill(pid, SIGCONT);  // A suspended process cannot act on it.
  }
}

void Children::signal_all(int signal, const std::vector<int>& spared) {
  for (const int pid : without(spared, descendants_of({::getpid()}, all_processes()))) {
    ::kill(pid, signal);
  }
}

}  // namespace jobq::workers
