#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "workers/keeper/warm_process.hpp"

namespace jobq::workers {

/// A keeper's warm processes. They are its children beside the task, so that what they fork is its
/// descendant, and they belong to no task.
class WarmProcesses {
 public:
  /// As `launch`, by a fork if the order allows it and a warm process fits.
  int launch(const RunOrder& order, const TaskDescriptors& descriptors);

  /// Dismisses those that have been idle for long enough, and lists the rest.
  std::vector<int> pids();

  /// Call it between tasks. Returns when to call it again, in milliseconds; -1 is never.
  int rest();

 private:
  using Stopwatch = std::chrono::steady_clock;

  /// All that can bear on how a program loads. Libraries read variables then, and nobody can list
  /// which, so a warm process serves only tasks that agree in all but the protocol's own.
  struct Kind {
    fs::path program;
    Environment shared;
    std::string folder;               ///< If it counts.
    std::vector<std::string> loader;  ///< For Python.

    bool operator==(const Kind&) const = default;
  };

  struct Entry {
    Entry(Kind its_kind, const RunOrder& order, const TaskDescriptors& descriptors);

    Kind kind;
    WarmProcess process;
    Millis keep;
    std::optional<Stopwatch::time_point> leaves_at;  ///< Unset while its task runs.
  };

  int launch_warm(const RunOrder& order, const TaskDescriptors& descriptors,
                  std::vector<std::string> loader);
  void dismiss_idle();

  std::list<Entry> entries_;  ///< The last to be used comes first.
};

}  // namespace jobq::workers
