#include "workers/keeper/launch.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/argv.hpp"
#include "base/errors.hpp"
#include "base/process_limits.hpp"
#include "base/text.hpp"
#include "workers/host/kernel_text.hpp"

namespace jobq::workers {
namespace {

std::string reason(int error) {
  return std::generic_category().message(error);
}

/// As a shell would find it, but on the task's PATH and not the keeper's.
std::string find_on_task_path(const std::string& name, const std::string& path) {
  if (name.find('/') != std::string::npos) {
    return name;
  }
  for (const std::string& folder : split(path, ':')) {
    const fs::path candidate = fs::path(".") / folder / name;
    std::error_code absent;
    if (::access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate, absent)) {
      return candidate;
    }
  }
  std::string advice = "check its spelling, or give its path";
  if (::access(name.c_str(), F_OK) == 0) {
    advice = "for the file in the task's folder, write " + quote("./" + name);
  } else if (name.find_first_of(" |;&<>") != std::string::npos) {
    advice = "to run a line of shell, enqueue it with --shell";
  }
  throw UserError("the program " + quote(name) + " is not on the task's PATH; " + advice);
}

[[noreturn]] void explain_exec_failure(const std::string& program, int error) {
  if (error == EAGAIN || error == ENOMEM) {
    throw std::system_error(error, std::generic_category(), "cannot start a process");
  }
  std::string why = reason(error);
  if (error == ENOENT && ::access(program.c_str(), F_OK) == 0) {
    why = "the interpreter that it names is missing; check its #! line, and its line endings";
  } else if (error == EACCES) {
    why += "; it must be a file that is executable (chmod +x)";
  }
  throw UserError("cannot run the program " + quote(program) + ": " + why);
}

/// To words that each end in a zero byte.
std::vector<char*> pointers_into(std::string& words) {
  std::vector<char*> pointers;
  for (std::size_t at = 0; at < words.size(); at = words.find('\0', at) + 1) {
    pointers.push_back(&words[at]);
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// Runs in the child of vfork, in the keeper's memory: system calls only. Returns errno.
int become_task(const char* program, char* const* arguments, char* const* environment,
                const TaskDescriptors& descriptors, const ProcessLimits& limits,
                unsigned long ptracer) {
  sigset_t none{};
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::setpgid(0, 0);
  // If the keeper is killed, at least this process goes with it. Recovery finds the others.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (ptracer != 0) {
    ::prctl(PR_SET_PTRACER, ptracer);  // See allow_probes.
  }
  if (descriptors.cgroup >= 0 && ::write(descriptors.cgroup, "0", 1) < 0) {
    return errno;
  }
  const int nothing = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (nothing < 0) {
    return errno;
  }
  ::dup2(nothing, STDIN_FILENO);
  ::dup2(descriptors.output, STDOUT_FILENO);
  ::dup2(descriptors.errors, STDERR_FILENO);
  for (const int descriptor : descriptors.inherited) {
    ::fcntl(descriptor, F_SETFD, 0);
  }
  limits.apply();
  // Unlike execve, this runs a script without a #! line, as a shell would.
  ::execvpe(program, arguments, environment);
  return errno;
}

/// Boost.Process would fork, and would want to be the one that reaps. posix_spawn can neither join
/// a cgroup nor set a parent-death signal.
int spawn(const char* program, char* const* arguments, char* const* environment,
          const TaskDescriptors& descriptors, const ProcessLimits& limits, unsigned long ptracer) {
  volatile int error = 0;
  // NOLINTBEGIN(*-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t pid = ::vfork();
  if (pid == 0) {
    error = become_task(program, arguments, environment, descriptors, limits, ptracer);
    ::_exit(127);
  }
  // NOLINTEND(*-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (pid < 0) {
    explain_exec_failure(program, errno);
  }
  if (error != 0) {
    ::waitpid(pid, nullptr, 0);
    explain_exec_failure(program, error);
  }
  return pid;
}

}  // namespace

std::string enter_and_find_program(const RunOrder& order) {
  if (::chdir(order.cwd.c_str()) != 0) {
    const int error = errno;
    throw UserError("cannot enter the task's folder " + quote(order.cwd) + ": " + reason(error) +
                    "; create it, or name another with 'jq edit --cwd'");
  }
  return find_on_task_path(order.command.at(0), value_of(order.environment, "PATH"));
}

int launch(const RunOrder& order, const TaskDescriptors& descriptors) {
  const std::string program = enter_and_find_program(order);
  std::vector<std::string> command = order.command;
  std::string variables = pack_environment(order.environment);
  return spawn(program.c_str(), argv_of(command).data(), pointers_into(variables).data(),
               descriptors, ProcessLimits(order.environment),
               leading_number(value_of(order.environment, "JQ_PTRACER")).value_or(0));
}

}  // namespace jobq::workers
