#include "workers/run/strays.hpp"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <set>
#include <thread>
#include <vector>

#include "base/processes.hpp"

namespace jobq::workers {
namespace {

bool is_marked(int pid, const std::string& marker) {
  const std::string entry = '\0' + std::string(marker_variable) + "=" + marker;
  return ('\0' + read_process_file(pid, "environ")).find(entry) != std::string::npos;
}

/// A task starts in its keeper's session, so it shares no session with anything but its own kin.
std::vector<int> find_strays(const std::string& marker, std::set<int>& sessions) {
  const std::vector<ProcessStatus> all = all_processes();
  for (const ProcessStatus& process : all) {
    // Session 0 is one that this container cannot see, and ours may be a worker inside the task.
    if (process.session != 0 && process.session != ::getsid(0) && is_marked(process.pid, marker)) {
      sessions.insert(process.session);
    }
  }
  std::vector<int> strays;
  for (const ProcessStatus& process : all) {
    if (!process.zombie && sessions.contains(process.session)) {
      strays.push_back(process.pid);
    }
  }
  const std::vector<int> descendants = descendants_of(strays, all);
  strays.insert(strays.end(), descendants.begin(), descendants.end());
  return strays;
}

}  // namespace

void kill_strays(const std::string& marker, std::optional<int> session) {
  using namespace std::chrono_literals;
  const auto give_up = std::chrono::steady_clock::now() + 10s;
  std::set<int> sessions;
  if (session) {
    sessions.insert(*session);
  }
  while (std::chrono::steady_clock::now() < give_up) {
    const std::vector<int> strays = find_strays(marker, sessions);
    if (strays.empty()) {
      return;
    }
    for (const int pid : strays) {
      ::kill(pid, SIGKILL);
    }
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace jobq::workers
