#include "workers/link/child_process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ranges>

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>

#include "base/errors.hpp"
#include "base/quiet_thread.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

namespace process = boost::process::v2;

struct Isolation {
  static process::error_code on_exec_setup(auto& /*launcher*/, const auto& /*program*/,
                                           const char* const*& /*arguments*/) {
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none{};
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGPIPE, SIG_DFL);
    return {};
  }
};

/// It cannot grow, so a far end that never stops complaining costs no memory.
File bounded_memory_file() {
  File file(::memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.descriptor(), 1 << 20) != 0 ||
      ::fcntl(file.descriptor(), F_ADD_SEALS, F_SEAL_GROW) != 0) {
    throw_errno("create", "a file in memory");
  }
  return file;
}

int launch(const std::vector<std::string>& command, const File& socket, const File& errors,
           const Environment& environment) {
  const std::string& name = command.front();
  const auto program = name.find('/') == std::string::npos
                           ? process::environment::find_executable(name)
                           : process::filesystem::path(name);
  if (program.empty()) {
    throw UserError("cannot run " + quote(name) + ": it is not on PATH; install it");
  }
  std::vector<std::string> variables;
  for (const auto& [variable, value] : environment) {
    variables.push_back(variable + "=" + value);
  }
  boost::asio::io_context context;
  process::error_code error;
  process::process child = process::default_process_launcher()(
      context, error, program, std::vector(command.begin() + 1, command.end()),
      process::process_stdio{
          .in = socket.descriptor(), .out = socket.descriptor(), .err = errors.descriptor()},
      process::process_environment(variables), Isolation());
  if (error) {
    throw UserError("cannot run " + quote(name) + ": " + error.message());
  }
  const int pid = child.id();
  child.detach();
  return pid;
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, const File& socket,
                           const Environment& environment)
    : errors_(bounded_memory_file()),
      pid_(launch(command, socket, errors_, environment)),
      // A pidfd would save the thread, but clusters still run kernels that have none.
      waiter_(quiet_thread([this] {
        // Not reaped yet, so that its id cannot pass to another process group before the kill.
        siginfo_t end{};
        TEMP_FAILURE_RETRY(::waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOWAIT));
        status_ = end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
        ended_.raise();
      })) {}

ChildProcess::~ChildProcess() {
  ::kill(-pid_, SIGKILL);
  waiter_.join();
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

std::optional<int> ChildProcess::wait(Millis limit) {
  return ended_.await(limit) ? std::optional(status_.load()) : std::nullopt;
}

void ChildProcess::interrupt() const {
  ::kill(pid_, SIGINT);
}

std::string ChildProcess::complaint() const {
  constexpr std::int64_t most_bytes = 2000;
  constexpr std::size_t most_lines = 8;
  const std::int64_t written = ::lseek(errors_.descriptor(), 0, SEEK_CUR);
  const std::int64_t size = std::min(written, most_bytes);
  std::vector<std::string> lines;
  for (const std::string& line :
       split(errors_.read_at(written - size, static_cast<std::size_t>(size)), '\n')) {
    if (!trim(line).empty()) {
      lines.push_back(printable(trim(line)));
    }
  }
  if (lines.size() > most_lines) {
    lines.erase(lines.begin(), lines.end() - most_lines);
  }
  return join(lines, "\n");
}

}  // namespace jobq
