#include "base/subprocess.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

// Version 1 is all in headers. Version 2's library loads ICU, which doubles jq's time to start.
#define BOOST_PROCESS_USE_STD_FS
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>

#include "base/argv.hpp"
#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

namespace process = boost::process::v1;

void close_on_exec_from(std::size_t first) {
  std::error_code no_proc;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", no_proc)) {
    if (const int number = std::stoi(entry.path().filename());
        std::cmp_greater_equal(number, first)) {
      ::fcntl(number, F_SETFD, FD_CLOEXEC);
    }
  }
}

/// In the child. False, with errno set, if it has run out of descriptors.
bool apply_options(const Subprocess::Options& options) noexcept {
  if (options.isolation != Subprocess::Isolation::none) {
    options.isolation == Subprocess::Isolation::own_session ? ::setsid() : ::setpgid(0, 0);
    for (const int number : {SIGHUP, SIGINT, SIGPIPE}) {
      std::signal(number, SIG_DFL);
    }
    sigset_t none{};
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
  }
  ::prctl(PR_SET_PDEATHSIG, options.orphan_signal);
  // By way of copies, since one may have the number that it or another is to get.
  std::vector<File> copies;
  copies.reserve(options.descriptors.size());
  for (const int descriptor : options.descriptors) {
    copies.emplace_back(::fcntl(descriptor, F_DUPFD_CLOEXEC, options.descriptors.size()));
    if (descriptor >= 0 && !copies.back()) {
      return false;
    }
  }
  for (int number = 0; const File& copy : copies) {
    ::dup2(copy.descriptor(), number++);
  }
  return true;
}

int start_program(const std::vector<std::string>& command, const Subprocess::Options& options) {
  const std::string& name = command.front();
  const std::optional<fs::path> program =
      name.find('/') == std::string::npos ? find_program(name, current_environment()) : name;
  if (!program) {
    throw UserError("cannot run " + quote(name) + ": it is not on PATH; install it");
  }
  std::vector<std::string> variables =
      nonempty_parts(pack_environment(options.environment.value_or(current_environment())), '\0');
  std::vector<char*> environment = argv_of(variables);

  const auto set_up_child = [&](auto& launcher) {
    launcher.env = environment.data();
    if (!apply_options(options)) {
      launcher.set_error(std::error_code(errno, std::system_category()), "");
      ::_exit(1);
    }
    if (options.closes_others) {
      close_on_exec_from(options.descriptors.size());
    }
  };

  // The library reaps a child that could not exec only if it has already exited.
  const auto reap = [](auto& launcher, const std::error_code&) {
    if (launcher.pid > 0) {
      TEMP_FAILURE_RETRY(::waitpid(launcher.pid, nullptr, 0));
    }
  };

  // The library's pipe is not close-on-exec at first, and another thread's child would hold it
  // open.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  std::error_code error;
  process::child child(process::exe = program->string(),
                       process::args = std::vector(command.begin() + 1, command.end()),
                       process::extend::on_exec_setup = set_up_child,
                       process::extend::on_error = reap, error);
  if (!child.valid()) {
    // The library leaves `error` unset if it cannot make its pipe.
    const std::error_code cause = error ? error : std::error_code(errno, std::system_category());
    throw UserError("cannot run " + quote(name) + ": " + cause.message());
  }
  child.detach();
  return child.id();
}

[[noreturn]] void run_in_child(const std::function<int()>& work,
                               const Subprocess::Options& options) noexcept {
  ::_exit(apply_options(options) ? work() : 1);
}

std::optional<Subprocess::End> end_of(int pid, int flags) {
  siginfo_t end{};
  TEMP_FAILURE_RETRY(::waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOWAIT | flags));
  if (end.si_pid == 0) {
    return std::nullopt;
  }
  const int signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
  return Subprocess::End{.status = signal == 0 ? end.si_status : 128 + signal, .signal = signal};
}

}  // namespace

Subprocess::Subprocess(const std::vector<std::string>& command, const Options& options)
    : pid_(start_program(command, options)), orphan_signal_(options.orphan_signal) {}

Subprocess::Subprocess(const std::function<int()>& work, const Options& options)
    : pid_(::fork()), orphan_signal_(options.orphan_signal) {
  if (pid_ < 0) {
    throw_errno("start", "a process");
  }
  if (pid_ == 0) {
    run_in_child(work, options);
  }
}

Subprocess::~Subprocess() {
  if (pid_ > 0) {
    signal(orphan_signal_);
    ::waitpid(pid_, nullptr, WNOHANG);
  }
}

void Subprocess::signal(int number) const {
  ::kill(pid_, number);
}

Subprocess::End Subprocess::wait() const {
  return end_of(pid_, 0).value();
}

std::optional<Subprocess::End> Subprocess::wait(Millis limit) const {
  const Millis deadline = system_clock().uptime() + limit;
  while (!end_of(pid_, WNOHANG) && system_clock().uptime() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return end_of(pid_, WNOHANG);
}

}  // namespace jobq
