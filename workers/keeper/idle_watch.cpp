#include "workers/keeper/idle_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/processes.hpp"

namespace jobq::workers {

using namespace std::chrono_literals;

IdleWatch::Work IdleWatch::work_so_far() {
  Work work;
  for (const int pid : descendants_of({::getpid()}, all_processes())) {
    const std::string stat = read_process_file(pid, "stat");
    work.waits_for_disk |= stat.substr(stat.rfind(')') + 1).starts_with(" D");
    work.cpu += process_status(pid).value_or(ProcessStatus{}).cpu;
    std::string word;
    std::istringstream io(read_process_file(pid, "io"));
    for (std::int64_t bytes = 0; io >> word >> bytes;) {
      work.bytes += word == "rchar:" || word == "wchar:" ? bytes : 0;
    }
  }
  return work;
}

bool IdleWatch::is_idle(std::int64_t told) {
  const Stopwatch::time_point now = Stopwatch::now();
  if (now < next_look_) {
    return is_idle_;
  }
  next_look_ = now + std::min<Millis>(patience_ / 10, 5s);
  Work work = work_so_far();
  work.told = told;
  // The sums fall when an orphan ends, which is a sign of life too.
  const bool has_worked =
      work.waits_for_disk || work.told != before_.told ||
      std::abs(work.bytes - before_.bytes) > 1 << 20 ||
      std::chrono::abs(work.cpu - before_.cpu) > std::max<Millis>(patience_ / 50, 30ms);
  if (has_worked || now - since_ >= patience_) {
    is_idle_ = !has_worked;
    before_ = work;
    since_ = now;
  }
  return is_idle_;
}

}  // namespace jobq::workers
