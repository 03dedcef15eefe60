#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace jobq {

/// A parsed command line. Options go by their long names, without the dashes. A value of the wrong
/// form throws a UsageError that names its option.
struct Arguments {
  struct Given {
    std::string name;
    /// Empty for a flag.
    std::string value;
  };

  /// In the order in which they were written.
  std::vector<Given> options;
  /// Or the command to run, word for word.
  std::vector<std::string> operands;

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> value(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> values(std::string_view name) const;

  /// Empty only if the option is absent. An empty value, most likely an unset variable, is refused.
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] std::optional<int> integer(std::string_view name, int least,
                                           int most = std::numeric_limits<int>::max()) const;
  [[nodiscard]] std::optional<Millis> duration(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> size(std::string_view name) const;
  /// From every `--name KEY=VALUE`.
  [[nodiscard]] std::map<std::string, std::string> pairs(std::string_view name) const;

  /// Throws UsageError if both were given.
  void refuse_together(std::string_view one, std::string_view other) const;
};

/// Nullopt unless all of `text` is a decimal integer.
std::optional<std::int64_t> read_integer(std::string_view text);

}  // namespace jobq
