#include "jobs/workflow/step/children.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/processes.hpp"
#include "base/subprocess.hpp"

namespace jobq::step {

int exit_code_of(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Children::Children() {
  sigset_t taken{};
  sigemptyset(&taken);
  sigaddset(&taken, SIGTERM);
  sigaddset(&taken, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &taken, nullptr);
  signals_ = File(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_ || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    throw_errno("watch", "child processes");
  }
}

pid_t Children::start(const Command& command, int output, int errors) {
  const pid_t child =
      Subprocess(command.words, {.descriptors = {-1, output, errors, command.passed},
                                 .environment = command.environment,
                                 // So that its `kill 0` does not reach this process.
                                 .isolation = Subprocess::Isolation::own_group})
          .release();
  started_[child].reset();
  any_left_ = true;
  if (take_signals()) {
    signal_all(SIGTERM);  // The sender may not have seen this child yet.
  }
  return child;
}

int Children::run(const Command& command, const fs::path& log) {
  const File file = File::open(log, O_WRONLY | O_CREAT | O_TRUNC);
  const pid_t child = start(command, file.descriptor(), file.descriptor());
  while (!status_of(child)) {
    wait(std::chrono::seconds(1));
  }
  return exit_code_of(*status_of(child));
}

std::optional<pid_t> Children::take_signals() {
  std::optional<pid_t> sender;
  signalfd_siginfo signal{};
  while (::read(signals_.descriptor(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo == SIGTERM) {
      sender = static_cast<pid_t>(signal.ssi_pid);
      asked_to_stop_ = true;
    }
  }
  int status = 0;
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
    if (started_.contains(ended)) {
      started_[ended] = status;
    }
  }
  any_left_ = ended == 0;
  return sender;
}

void Children::wait(Millis limit, int descriptor) {
  std::array<pollfd, 2> watched{
      {{.fd = signals_.descriptor(), .events = POLLIN}, {.fd = descriptor, .events = POLLIN}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(limit.count()));
  // The worker signals all of a task's processes itself, and a second signal could cut a save
  // short.
  if (const std::optional<pid_t> sender = take_signals(); sender && *sender != ::getppid()) {
    signal_all(SIGTERM);
  }
}

std::optional<int> Children::status_of(pid_t child) const {
  return started_.at(child);
}

void Children::signal_all(int signal) {
  for (const pid_t pid : descendants_of({::getpid()}, all_processes())) {
    ::kill(pid, signal);
  }
}

}  // namespace jobq::step
