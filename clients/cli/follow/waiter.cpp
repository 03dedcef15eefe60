#include "clients/cli/follow/waiter.hpp"

#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/status_line.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "clients/cli/follow/wait_progress.hpp"
#include "queue/store/read/explain.hpp"

namespace jobq::cli {
namespace {

using std::chrono_literals::operator""ms;

/// Of each state. Each costs what `jq why` does, so a huge selection is judged by its oldest.
constexpr std::size_t most_tasks_judged = 200;

/// Empty if a task is on its way.
std::string describe_standstill(store::Store& store, store::Watch& watch) {
  const store::Snapshot snapshot(store.database());
  std::string message;
  for (const TaskState state :
       {TaskState::running, TaskState::ready, TaskState::held, TaskState::waiting}) {
    for (const TaskId task : watch.first_in(state, most_tasks_judged)) {
      const std::optional<store::Reason> obstacle = store::explain_task(store, task).obstacle();
      if (!obstacle) {
        return {};
      }
      if (message.empty()) {
        message = std::format("still waiting, but task {} cannot move: {}", task, obstacle->detail);
      }
    }
  }
  return message;
}

std::string describe_wait(store::Store& store, store::Watch& watch, WaitProgress& progress) {
  const store::Snapshot snapshot(store.database());
  const store::Watch::Census census = watch.census();
  if (watch.size() == 1 && !census.counts.empty()) {
    for (const store::ViewRow& task :
         store::read_tasks(store, watch.first_in(census.counts.begin()->first, 1))) {
      if (display::is_sweep(task)) {
        return progress.describe_sweep(display::read_standing(store, task), task.number("progress"),
                                       store.clock().uptime());
      }
    }
  }
  return progress.describe(census, store.clock().uptime());
}

}  // namespace

// The interval is long enough for a worker that was started just before to have joined.
StandstillCheck::StandstillCheck(store::Store& store, store::Watch& watch)
    : store_(store), watch_(watch), pacer_(store.clock(), 2000ms) {}

void StandstillCheck::look(const std::function<void(const std::string&)>& tell) {
  if (watch_.size() != told_at_size_) {
    pacer_.run_if_due([&] {
      if (const std::string message = describe_standstill(store_, watch_); !message.empty()) {
        tell(message);
        told_at_size_ = watch_.size();
      }
    });
  }
}

bool await_end(store::Store& store, store::Watch& watch, std::optional<Millis> limit) {
  const Clock& clock = store.clock();
  const Millis start = clock.uptime();
  TaskBell bell(store);
  StatusLine status;
  WaitProgress progress(watch.size());
  Pacer drawing(clock, 250ms);
  StandstillCheck standstill(store, watch);

  while (!watch.have_all_ended()) {
    const Millis left = limit ? *limit - (clock.uptime() - start) : Millis::max();
    if (left <= 0ms) {
      return false;
    }
    standstill.look([&](const std::string& message) {
      status.clear();
      note(message);
    });
    const bool draws = StatusLine::is_visible();
    if (draws) {
      drawing.run_if_due([&] { status.show(describe_wait(store, watch, progress)); });
    }
    bell.wait(std::min(left, draws ? 250ms : 1000ms));
  }
  return true;
}

}  // namespace jobq::cli
