#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_value.hpp"
#include "jobs/sweep/space.hpp"

namespace jobq::sweep {

struct Goal {
  std::string metric;
  bool is_max = false;

  /// Turns a value of the metric into one of which less is better. Infinity unless it is finite.
  [[nodiscard]] double cost_of(double value) const;
};

enum class SamplerKind : std::uint8_t { tpe, random, grid };

/// A sweep's parameters, which jobs/jobs.d/sweep.json describes.
struct Settings {
  Goal goal;
  Space space;
  JsonValue trial;
  std::size_t trials = 0;
  std::size_t parallel = 0;
  std::vector<std::int64_t> rungs;
  SamplerKind sampler = SamplerKind::tpe;
  std::uint64_t seed = 0;
  std::optional<double> time_budget;
  std::optional<double> target;
  std::size_t keep_trials = 0;
  std::size_t give_up_after = 0;
};

/// Throws UsageError.
Settings read_settings(const JsonValue& params);

}  // namespace jobq::sweep
