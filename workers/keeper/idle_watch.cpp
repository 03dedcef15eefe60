#include "workers/keeper/idle_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "base/processes.hpp"
#include "workers/host/kernel_text.hpp"

namespace jobq::workers {

using namespace std::chrono_literals;

std::set<int> IdleWatch::processes() const {
  const std::vector<ProcessStatus> all = all_processes();
  const std::vector<int> descendants = descendants_of({::getpid()}, all);
  std::set<int> pids(descendants.begin(), descendants.end());
  if (!container_marker_.empty()) {
    const std::string entry = "JQ_MARKER=" + container_marker_ + '\0';
    for (const ProcessStatus& process : all) {
      if (read_process_file(process.pid, "environ").find(entry) != std::string::npos) {
        pids.insert(process.pid);
      }
    }
  }
  return pids;
}

IdleWatch::Work IdleWatch::work_so_far() const {
  Work work;
  for (const int pid : processes()) {
    const std::string stat = read_process_file(pid, "stat");
    work.waits_for_disk |= stat.substr(stat.rfind(')') + 1).starts_with(" D");
    work.cpu += process_status(pid).value_or(ProcessStatus{}).cpu;
    work.sleeps +=
        keyed_number(read_process_file(pid, "status"), "voluntary_ctxt_switches:").value_or(0);
    std::string word;
    std::istringstream io(read_process_file(pid, "io"));
    for (std::int64_t bytes = 0; io >> word >> bytes;) {
      // The third counts what comes from a disk through mapped files too.
      work.bytes += word == "rchar:" || word == "wchar:" || word == "read_bytes:" ? bytes : 0;
    }
  }
  return work;
}

bool IdleWatch::has_spoken(const Work& before, const Work& now) const {
  constexpr std::int64_t bytes_per_ms = 100;
  const std::int64_t allowed =
      std::max<std::int64_t>(1 << 20, is_for_stall_ ? bytes_per_ms * patience_.count() : 0);
  // The sums fall when an orphan ends, which is a sign of life too.
  return now.told != before.told || std::abs(now.bytes - before.bytes) > allowed ||
         (now.waits_for_disk && !is_for_stall_);
}

bool IdleWatch::has_computed(const Work& before, const Work& now) const {
  // What it takes to wake, test a condition and sleep again. A loop that does real work in such
  // small pieces is told from one that polls by how much of the CPU it takes in all.
  constexpr std::chrono::microseconds cost_of_a_poll = 100us;
  const auto polling = std::clamp<std::chrono::microseconds>(
      (now.sleeps - before.sleeps) * cost_of_a_poll, 0us, is_for_stall_ ? patience_ / 10 : 0ms);
  return std::chrono::abs(now.cpu - before.cpu) > std::max<Millis>(patience_ / 50, 30ms) + polling;
}

void IdleWatch::extend(Pause& pause, const Work& now, bool is_broken) const {
  if (is_broken || now.at - pause.before.at >= patience_) {
    pause = {.before = now, .has_lasted = !is_broken};
  }
}

Idleness IdleWatch::look(std::int64_t told) {
  const Stopwatch::time_point now = Stopwatch::now();
  watched_ +=
      std::min<Millis>(std::chrono::round<Millis>(now - std::exchange(called_at_, now)), 1s);
  if (watched_ >= next_look_) {
    next_look_ = watched_ + std::min<Millis>(patience_ / 10, 5s);
    Work work = work_so_far();
    work.at = watched_;
    work.told = told;
    extend(idleness_, work,
           has_spoken(idleness_.before, work) || has_computed(idleness_.before, work));
    extend(silence_, work, has_spoken(silence_.before, work));
  }
  return {.idle_ms = idleness_.has_lasted ? patience_.count() : 0,
          .is_silent = is_for_stall_ && silence_.has_lasted};
}

}  // namespace jobq::workers
