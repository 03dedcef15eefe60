#include "base/subprocess.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

#define BOOST_PROCESS_USE_STD_FS
#include <boost/asio/io_context.hpp>
#include <boost/process/v2/posix/default_launcher.hpp>

#include "base/argv.hpp"
#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

std::vector<int> open_descriptors() noexcept {
  std::vector<int> numbers;
  std::error_code no_proc;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", no_proc)) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  return numbers;
}

}  // namespace
}  // namespace jobq

// Only the launcher's header is used. The compiled library loads 40 MB of ICU, which would double
// the time that jq takes to start. These two are all that the launcher needs beyond its header.
namespace boost::process::inline v2 {

/// The library's own would take over SIGCHLD, or need a pidfd, which old kernels lack.
template <>
struct basic_process<asio::io_context::executor_type> {
  explicit basic_process(const asio::io_context::executor_type& /*executor*/, int /*pid*/ = 0) {}
};

void posix::detail::close_all(const std::vector<int>& whitelist, error_code& /*ec*/) {
  for (const int number : jobq::open_descriptors()) {
    if (!std::ranges::binary_search(whitelist, number)) {
      ::close(number);
    }
  }
}

}  // namespace boost::process::inline v2

namespace jobq {
namespace {

namespace process = boost::process::v2;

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

/// What the launcher calls between fork and exec.
struct ChildSetup {
  const Subprocess::Options& options;

  process::error_code on_exec_setup(process::posix::default_launcher& launcher,
                                    const fs::path& /*program*/,
                                    const char* const* /*arguments*/) const {
    if (!apply_options(options)) {
      return {errno, process::system_category()};
    }
    for (const int number : open_descriptors()) {
      if (!options.closes_others || std::cmp_less(number, options.descriptors.size())) {
        launcher.fd_whitelist.push_back(number);
      }
    }
    return {};
  }
};

int start_program(const std::vector<std::string>& command, const Subprocess::Options& options) {
  const std::string& name = command.front();
  const std::optional<fs::path> program =
      name.find('/') == std::string::npos ? find_program(name, current_environment()) : name;
  if (!program) {
    throw UserError("cannot run " + quote(name) + ": it is not on PATH; install it");
  }
  std::vector<std::string> variables =
      nonempty_parts(pack_environment(options.environment.value_or(current_environment())), '\0');
  const std::vector<char*> environment = argv_of(variables);

  boost::asio::io_context context;
  process::posix::default_launcher launcher;
  launcher.env = environment.data();
  process::error_code error;
  launcher(context, error, *program, std::vector(command.begin() + 1, command.end()),
           ChildSetup{options});
  if (error) {
    throw UserError("cannot run " + quote(name) + ": " + error.message());
  }
  return launcher.pid;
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
