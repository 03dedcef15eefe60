#pragma once

#include <algorithm>
#include <thread>

#include "queue/storage/bell.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {

/// Wakes a command when a task starts or ends. Make it first, then look, then wait.
class TaskBell {
 public:
  explicit TaskBell(const store::Store& store)
      : clock_(store.clock()), bell_(store.paths().task_bell()) {}

  /// A lone ring is heard at once. Thousands a second are heard as fifty.
  void wait(Millis limit) {
    constexpr Millis shortest_interval{20};
    const Millis rest = std::min(limit, last_wake_ + shortest_interval - clock_.uptime());
    std::this_thread::sleep_for(rest);
    bell_.wait(limit - std::max(rest, Millis(0)));
    last_wake_ = clock_.uptime();
  }

 private:
  const Clock& clock_;
  storage::BellListener bell_;
  Millis last_wake_{0};
};

}  // namespace jobq::cli
