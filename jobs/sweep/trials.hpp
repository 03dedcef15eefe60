#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/sweep/settings.hpp"

namespace jobq::sweep {

/// A trial's first value of the metric at or after a rung's step.
struct Milestone {
  double value = 0;
  /// Grows in the order of arrival, over all trials.
  std::int64_t order = 0;
};

/// A child of the sweep.
struct Trial {
  enum class State : std::uint8_t { unfinished, succeeded, failed, cancelled, stopped };

  std::int64_t id = 0;
  State state = State::unfinished;
  /// Nullopt if its parameters lie outside the space.
  std::optional<Point> point;
  /// Its parameters as JSON, only if it has no point.
  std::string params;
  /// At most one for each rung.
  std::vector<Milestone> milestones;
  /// Nullopt if it has never reported the metric. It need not be finite.
  std::optional<double> score;
  /// Why it failed or was stopped.
  std::string error;
  std::optional<double> started_at;
  std::optional<double> finished_at;
  bool is_stopping = false;
  bool has_checkpoint = false;
  /// The index of the rung that it did not pass, which judge_rungs() sets.
  std::optional<std::size_t> cut_at;

  [[nodiscard]] bool is(State other) const { return state == other; }
};

/// The children in the text of the file JQ_INPUTS, in order.
std::vector<Trial> read_trials(std::string_view inputs, const Settings& settings);

}  // namespace jobq::sweep
