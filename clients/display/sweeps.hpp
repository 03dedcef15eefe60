#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "queue/model/metrics.hpp"
#include "queue/store/read/tasks.hpp"

// A sweep as people read it, from its parameters and its result. Users can write both, so what is
// missing or of another type reads as empty. None of this is made printable yet.

namespace jobq::display {

inline bool is_sweep(const store::ViewRow& task) {
  return task.text("job") == "sweep";
}

/// Null if there is none.
const JsonValue& member_of(const JsonValue& object, std::string_view name);

Objective goal_of(const store::ViewRow& sweep);

/// What each trial runs, with the names of the space still in braces.
std::string describe_trial(const store::ViewRow& sweep);

/// "loss:min of python train.py --lr {lr}".
std::string summarise_search(const store::ViewRow& sweep);

/// The parameters that say how it searches: all but `goal`, `space` and `trial`.
JsonValue search_settings(const store::ViewRow& sweep);

/// The options of `jq enqueue` that each trial gets, without its environment.
JsonValue trial_options(const store::ViewRow& sweep);

struct Standing {
  struct Leader {
    TaskId id = 0;
    double score = 0;
    JsonValue params;
    bool keeps_checkpoints = false;
  };

  std::string metric;
  /// The best first.
  std::vector<Leader> leaders;
  std::int64_t total = 0;
  std::int64_t unfinished = 0;
  std::int64_t succeeded = 0;
  std::int64_t stopped = 0;
  std::int64_t failed = 0;
  /// Empty until it has ended.
  std::string why_ended;

  [[nodiscard]] std::int64_t ended() const { return succeeded + stopped + failed; }
};

/// As the sweep last reported it.
Standing read_standing(store::Store& store, const store::ViewRow& sweep);

/// "41/100 trials, best loss=0.12 (task 14)".
std::string summarise_standing(const Standing& standing);

/// "41 of 100 ended (12 succeeded, 28 stopped early, 1 failed), 4 under way".
std::string describe_trials(const Standing& standing);

}  // namespace jobq::display
