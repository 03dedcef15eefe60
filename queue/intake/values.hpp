#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/errors.hpp"
#include "base/file.hpp"
#include "queue/model/task_spec.hpp"

// Single values as people write them. What cannot be read throws UsageError.

namespace jobq::intake {

/// Decimal, with or without sign, point or exponent. Also `nan` and `inf`, in any case.
std::optional<double> read_number(std::string_view text);

/// Also `1e3` and `2.0`, which programs that write JSON often give for whole numbers.
std::optional<std::int64_t> read_whole_number(std::string_view text);

/// `true`, `yes`, `on`, `1` and their opposites, in any case.
std::optional<bool> read_boolean(std::string_view text);

bool is_digits(std::string_view text);

/// Refuses what is not UTF-8, or holds a zero byte.
void check_text(std::string_view text);

/// The same, and also what is empty or too long for a name.
std::string checked_name(std::string text);

/// `text` as seen from where `origin` stands. A leading `~/` is its home folder.
fs::path absolute_path(std::string_view text, const Origin& origin);

/// Calls `work`. If that throws a UsageError, the message is led by what `place` returns.
decltype(auto) naming_place(const auto& place, const auto& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw UsageError(place() + error.what());
  }
}

}  // namespace jobq::intake
