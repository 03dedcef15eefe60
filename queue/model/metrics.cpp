#include "queue/model/metrics.hpp"

#include <cmath>
#include <limits>

namespace jobq {

bool Objective::prefers(double score, double other) const {
  if (!std::isfinite(score) || !std::isfinite(other)) {
    return std::isfinite(score);
  }
  return maximise ? score > other : score < other;
}

std::optional<std::string_view> non_finite_name(double value) {
  if (std::isfinite(value)) {
    return std::nullopt;
  }
  if (std::isnan(value)) {
    return "NaN";
  }
  return value > 0 ? "Infinity" : "-Infinity";
}

std::optional<double> non_finite_value(std::string_view name) {
  using Limits = std::numeric_limits<double>;
  for (const double value : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
    if (non_finite_name(value) == name) {
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace jobq
