#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace jobq {

/// Values may be NaN or infinite.
using Metrics = std::map<std::string, double>;

/// What "best" means, written `loss:min` or `accuracy:max`.
struct Objective {
  std::string metric;
  bool maximise = false;

  bool operator==(const Objective&) const = default;

  /// Whether `score` is strictly better than `other`. NaN and the infinities rank last.
  [[nodiscard]] bool prefers(double score, double other) const;
};

/// JSON has no NaN or infinity: they are written as the strings "NaN", "Infinity", "-Infinity".
std::optional<std::string_view> non_finite_name(double value);
std::optional<double> non_finite_value(std::string_view name);

}  // namespace jobq
