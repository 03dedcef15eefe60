#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "base/json_value.hpp"

namespace jobq::intake {

/// Where something is written, for messages.
struct Position {
  /// 0 on the command line.
  std::size_t line = 0;
  /// Counted from 1.
  std::size_t entry = 0;
  /// Whether it shares its line with an earlier entry, as in an array written on one line.
  bool shares_line = false;

  /// "line 3: ", "line 1, entry 2: ", or "".
  [[nodiscard]] std::string prefix() const;
};

/// Calls `visit` with each JSON object of `text`, parsing one at a time. They may follow each
/// other, on one line each or on several, or be the elements of an array. Byte-order marks and any
/// kind of line end are taken. Throws UsageError, naming the line, for anything else.
void for_each_entry(std::string_view text,
                    const std::function<void(const JsonValue&, const Position&)>& visit);

}  // namespace jobq::intake
