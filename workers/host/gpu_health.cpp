#include "workers/host/gpu_health.hpp"

#include <algorithm>

namespace jobq::workers {

void GpuHealth::record_run(const std::vector<std::string>& ids, Outcome outcome, Millis duration,
                           const std::set<std::string>& usable, Millis now) {
  if (outcome == Outcome::succeeded || outcome == Outcome::spawned || duration >= quick_failure) {
    for (const std::string& id : ids) {
      failures_in_a_row_.erase(id);
      tasks_are_at_fault_ = false;
    }
    return;
  }
  // A task on several devices does not show which of them is to blame.
  if (outcome != Outcome::failed || ids.size() != 1 || tasks_are_at_fault_) {
    return;
  }
  const std::string& id = ids.front();
  if (is_paused(id, now) || ++failures_in_a_row_[id] < failures_to_pause) {
    return;
  }
  failures_in_a_row_.erase(id);
  const auto is_healthy_other = [&](const std::string& other) {
    return other != id && !is_paused(other, now);
  };
  if (std::ranges::any_of(usable, is_healthy_other)) {
    paused_until_[id] = now + pause;
  } else {
    paused_until_.clear();
    tasks_are_at_fault_ = true;
  }
}

bool GpuHealth::is_paused(const std::string& id, Millis now) const {
  const auto found = paused_until_.find(id);
  return found != paused_until_.end() && now < found->second;
}

}  // namespace jobq::workers
