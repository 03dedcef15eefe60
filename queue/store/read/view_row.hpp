#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_value.hpp"
#include "queue/store/database.hpp"

// This folder reads the queue for people and their scripts. Every call returns plain values and
// leaves no query open, so a stalled reader of our output cannot keep the WAL from shrinking.

namespace jobq::store {

/// A row of a public view, as `--json` prints it: a column added to the view appears by itself.
struct ViewRow {
  JsonValue json = JsonValue::object();

  [[nodiscard]] const JsonValue& operator[](std::string_view column) const;
  [[nodiscard]] bool has(std::string_view column) const;

  /// NULL reads as empty text or 0.
  [[nodiscard]] std::string text(std::string_view column) const;
  [[nodiscard]] std::int64_t integer(std::string_view column) const;
  [[nodiscard]] int small(std::string_view column) const {
    return static_cast<int>(integer(column));
  }
  [[nodiscard]] double number(std::string_view column) const;
  [[nodiscard]] std::optional<Instant> time(std::string_view column) const;
  /// Of a task.
  [[nodiscard]] TaskState state() const;
};

std::vector<ViewRow> read_rows(Rows rows);

/// A number, or the string that stands for NaN or an infinity.
JsonValue json_number(double number);

/// The reverse; nullopt for any other value.
std::optional<double> number_of(const JsonValue& value);

}  // namespace jobq::store
