#include "clients/cli/follow/stops.hpp"

#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "clients/display/formats.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::cli {

Option no_wait_option() {
  return {"no-wait", "", "return once it is recorded"};
}

Millis time_to_stop(store::Store& store) {
  // For the worker to hear of it, to kill, and to say so.
  constexpr std::chrono::seconds allowance{5};
  return store::longest_grace_of_stopping(store) + allowance;
}

void await_stops(store::Store& store, const std::vector<TaskId>& tasks) {
  const Millis limit = store.clock().uptime() + time_to_stop(store);
  for (TaskBell bell(store);; bell.wait(std::chrono::seconds(1))) {
    std::vector<TaskId> left;
    std::ranges::set_intersection(tasks, store::stopping_tasks(store), std::back_inserter(left));
    if (left.empty()) {
      return;
    }
    if (store.clock().uptime() >= limit || store::running_workers(store).empty()) {
      warn(
          std::format("it is recorded, but no worker has confirmed that task {} has stopped; "
                      "see 'jq workers'",
                      display::describe_ids(left)));
      return;
    }
  }
}

}  // namespace jobq::cli
