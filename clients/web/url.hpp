#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "queue/model/ids.hpp"

namespace jobq::web {

/// A place in the dashboard. All that a page shows is decided by it, so it can be kept and shared.
struct Url {
  std::string path;
  /// Decoded.
  std::map<std::string, std::string> query;

  /// Empty if it is absent.
  [[nodiscard]] std::string text(const std::string& name) const;
  /// Throws UsageError for any other value.
  [[nodiscard]] std::optional<std::int64_t> integer(
      const std::string& name, std::int64_t least = 0,
      std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] std::optional<int> small(const std::string& name, int least = 0) const;

  /// An empty or unset value takes the name away.
  [[nodiscard]] Url with(const std::string& name, std::string_view value) const;
  [[nodiscard]] Url with(const std::string& name, std::optional<std::int64_t> value) const;
  [[nodiscard]] Url without(const std::string& name) const { return with(name, ""); }

  /// Encoded.
  [[nodiscard]] std::string str() const;
};

/// `rest` is empty, or starts with a slash.
Url task_url(TaskId task, std::string_view rest = {});
Url group_url(std::string_view group);
Url list_url();

}  // namespace jobq::web
