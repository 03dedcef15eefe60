#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/json_value.hpp"

namespace jobq::step {

/// Argo's fields for a place on a server. A missing field is empty, or false.
class Location {
 public:
  /// That under `key` in `holder`.
  Location(const JsonValue& holder, std::string_view key);

  explicit operator bool() const { return fields_.is(JsonValue::Kind::object); }

  [[nodiscard]] Location part(std::string_view key) const { return {fields_, key}; }
  [[nodiscard]] std::vector<JsonValue> list(std::string_view key) const;
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;

  /// For a field that names a secret of Kubernetes: the task's JQ_SECRET_<NAME>_<KEY>. Throws
  /// StepError if that is unset.
  [[nodiscard]] std::string secret(std::string_view key) const;

 private:
  JsonValue fields_;
};

struct ToolEnd {
  int exit_code = 0;
  std::string program;
  /// The start of its stderr.
  std::string said;

  /// Puts what it said in the log, and throws StepError with the line that gives the cause.
  [[noreturn]] void fail() const;
};

/// Runs a program with no terminal to ask questions on.
ToolEnd run_tool(const std::vector<std::string>& command, const Environment& environment);

/// The same, but throws StepError if it fails.
void require_tool(const std::vector<std::string>& command, const Environment& environment);

}  // namespace jobq::step
