#include "base/processes.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <charconv>
#include <map>
#include <set>
#include <sstream>
#include <system_error>

#include "base/file.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

std::string read_line(const fs::path& path) {
  return first_line(read_file(path).value_or(""));
}

ProcessIdentity find_own_identity() {
  struct stat pid_namespace{};
  ::stat("/proc/self/ns/pid", &pid_namespace);
  return {.machine = host_name() + " " + read_line("/etc/machine-id"),
          .boot_id = read_line("/proc/sys/kernel/random/boot_id"),
          .pid_namespace = static_cast<std::int64_t>(pid_namespace.st_ino),
          .pid = ::getpid(),
          .start_time = process_status(::getpid()).value_or(ProcessStatus{}).start_time};
}

}  // namespace

Millis from_clock_ticks(std::int64_t ticks) {
  return Millis(ticks * 1000 / ::sysconf(_SC_CLK_TCK));
}

std::string read_process_file(int pid, const std::string& name) {
  try {
    return read_file("/proc/" + std::to_string(pid) + "/" + name).value_or("");
  } catch (const std::system_error& error) {
    // Anything else, such as running out of descriptors, must not read as "that process is gone".
    if (error.code() != std::errc::no_such_process &&
        error.code() != std::errc::permission_denied &&
        error.code() != std::errc::operation_not_permitted) {
      throw;
    }
    return "";
  }
}

std::optional<ProcessStatus> process_status(int pid) {
  // The second field is the program's name in parentheses, and may hold anything.
  const std::string stat = read_process_file(pid, "stat");
  const std::size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) {
    return std::nullopt;
  }
  std::istringstream text(stat.substr(name_end + 1));
  const auto skip = [&text](int fields) {
    for (std::string field; fields > 0; --fields) {
      text >> field;
    }
  };
  ProcessStatus status{.pid = pid};
  char state = 0;
  int threads = 0;
  text >> state >> status.parent;
  skip(1);
  text >> status.session;
  skip(7);
  for (std::int64_t times = 0, ticks = 0; times < 4 && text >> ticks; ++times) {
    status.cpu += from_clock_ticks(ticks);
  }
  skip(2);
  text >> threads;
  skip(1);
  text >> status.start_time;
  // A process whose first thread has ended shows as a zombie while its other threads run on.
  status.zombie = (state == 'Z' || state == 'X') && threads <= 1;
  return status;
}

std::vector<ProcessStatus> all_processes() {
  std::vector<ProcessStatus> all;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename().string();
    int pid = 0;
    std::from_chars(name.data(), name.data() + name.size(), pid);
    if (const auto status = pid > 0 ? process_status(pid) : std::nullopt) {
      all.push_back(*status);
    }
  }
  return all;
}

std::vector<int> descendants_of(const std::vector<int>& roots,
                                const std::vector<ProcessStatus>& all) {
  std::multimap<int, int> children;
  for (const ProcessStatus& process : all) {
    if (!process.zombie) {
      children.emplace(process.parent, process.pid);
    }
  }
  std::set<int> seen(roots.begin(), roots.end());
  std::vector<int> found = roots;
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (auto [child, end] = children.equal_range(found[next]); child != end; ++child) {
      if (seen.insert(child->second).second) {
        found.push_back(child->second);
      }
    }
  }
  return {found.begin() + std::ssize(roots), found.end()};
}

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

const ProcessIdentity& own_identity() {
  static const ProcessIdentity identity = find_own_identity();
  return identity;
}

bool is_known_dead(const ProcessIdentity& process) {
  const ProcessIdentity& self = own_identity();
  if (process.boot_id != self.boot_id) {
    return process.machine == self.machine;
  }
  if (process.pid_namespace != self.pid_namespace) {
    return false;
  }
  try {
    const std::optional<ProcessStatus> status = process_status(process.pid);
    return !status || status->zombie || status->start_time != process.start_time;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace jobq
