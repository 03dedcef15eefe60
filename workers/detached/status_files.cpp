#include "workers/detached/status_files.hpp"

#include <fcntl.h>

#include <system_error>

namespace jobq::workers {

void StatusFiles::heard_from_queue() {
  if (folder_.empty() || system_clock().uptime() < next_touch_) {
    return;
  }
  next_touch_ = system_clock().uptime() + Millis(250);
  std::error_code error;
  fs::last_write_time(folder_ / "contact", fs::file_time_type::clock::now(), error);
  if (error) {
    const File created(::open((folder_ / "contact").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  }
}

void StatusFiles::holds(bool running_tasks, bool undelivered_results) {
  const std::string_view at_rest = undelivered_results ? "undelivered\n" : "idle\n";
  const std::string_view state = running_tasks ? "running\n" : at_rest;
  if (folder_.empty() || state == state_) {
    return;
  }
  try {
    write_file(folder_ / "state.new", state);
    fs::rename(folder_ / "state.new", folder_ / "state");
    state_ = state;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
  }
}

}  // namespace jobq::workers
