#include "workers/probe/tool/target.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <format>

#include "base/file.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "workers/host/kernel_text.hpp"
#include "workers/probe/permission.hpp"

namespace jobq::workers {

std::vector<Thread> threads_of(int pid) {
  std::vector<Thread> threads;
  std::error_code gone;
  for (fs::directory_iterator entry(std::format("/proc/{}/task", pid), gone), end;
       !gone && entry != end; entry.increment(gone)) {
    // "12 (a name, with anything in it) R ..."
    const std::string stat = read_process_file(pid, "task" / entry->path().filename() / "stat");
    const std::size_t from = stat.find('(') + 1;
    const std::size_t to = stat.rfind(") ");
    const std::vector<std::string> fields =
        split(to == std::string::npos ? "" : stat.substr(to + 2), ' ');
    if (fields.size() > 12 && fields[0] != "Z" && fields[0] != "X") {
      // The two times are those in user and in kernel mode.
      threads.push_back({.id = static_cast<int>(leading_number(stat).value_or(0)),
                         .name = stat.substr(from, to - from),
                         .state = fields[0].front(),
                         .cpu = from_clock_ticks(std::stoll(fields[11]) + std::stoll(fields[12]))});
    }
  }
  std::ranges::sort(threads, {},
                    [pid](const Thread& thread) { return std::pair(thread.id != pid, thread.id); });
  return threads;
}

int inner_thread_id(int thread) {
  for (const std::string& line : split(read_process_file(thread, "status"), '\n')) {
    if (line.starts_with("NSpid:")) {
      return static_cast<int>(leading_number(split(line, '\t').back()).value_or(thread));
    }
  }
  return thread;
}

std::string program_of(int pid) {
  return first_line(read_process_file(pid, "comm"));
}

std::string label_of(int pid) {
  return std::format("{} (pid {})", program_of(pid), pid);
}

std::string command_line_of(int pid) {
  return join(nonempty_parts(read_process_file(pid, "cmdline"), '\0'), " ");
}

std::string code_files_of(int pid) {
  std::string files;
  for (const std::string& line : split(read_process_file(pid, "maps"), '\n')) {
    if (line.find(" r-xp ") != std::string::npos && line.find('/') != std::string::npos) {
      files += line + '\n';
    }
  }
  return files;
}

PythonRole role_of_python(const std::string& code_files) {
  PythonRole role = PythonRole::none;
  for (const std::string& line : split(code_files, '\n')) {
    const std::string name = line.substr(line.rfind('/') + 1);
    if (name == "python" || name.starts_with("python3") || name.starts_with("python2")) {
      return PythonRole::program;
    }
    role = name.starts_with("libpython") ? PythonRole::library : role;
  }
  return role;
}

bool expects_real_time_signals(int pid) {
  return std::ranges::any_of(
      split(read_process_file(pid, "status"), '\n'), [](const std::string& line) {
        return (line.starts_with("SigCgt:") || line.starts_with("SigIgn:")) &&
               std::stoull(line.substr(line.find(':') + 1), nullptr, 16) >> (SIGRTMIN - 1) != 0;
      });
}

std::string obstacle_to_attaching(int pid) {
  // Opening it takes the same right as attaching does, and disturbs nothing.
  const File memory(::open(std::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
  // A process that is ending refuses too, and has no command line any more.
  if (!memory && (errno == EACCES || errno == EPERM) && !command_line_of(pid).empty()) {
    return explain_denial(ptrace_scope());
  }
  const auto tracer =
      static_cast<int>(keyed_number(read_process_file(pid, "status"), "TracerPid:").value_or(0));
  const std::string program = tracer == 0 ? "" : program_of(tracer);
  // Another probe lets go within a moment.
  if (!program.empty() && program != "jq-probe" && program != "py-spy") {
    return "cannot attach, because " + label_of(tracer) + " traces it; detach that, and ask again";
  }
  return "";
}

std::string explain_denial(int scope) {
  if (scope == 0) {
    return "the kernel denies attaching; the process must run as the worker's user and be "
           "dumpable, or the worker needs CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE)";
  }
  const std::string denial =
      std::format("the kernel denies attaching, as kernel.yama.ptrace_scope is {}; ", scope);
  if (scope >= 3) {
    return denial + "set it lower in /etc/sysctl.d on the worker's host, and restart that";
  }
  return denial + (scope == 1 ? "have its wrapper script start it with 'exec', or " : "") +
         "run 'sudo sysctl kernel.yama.ptrace_scope=0' on the worker's host";
}

}  // namespace jobq::workers
