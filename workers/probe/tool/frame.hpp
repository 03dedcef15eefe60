#pragma once

#include <compare>
#include <string>
#include <vector>

namespace jobq::workers {

struct StackFrame {
  static constexpr const char* unnamed = "??";

  std::string function = unnamed;
  /// A library or a program, or a source file and perhaps a line.
  std::string place;

  auto operator<=>(const StackFrame&) const = default;

  [[nodiscard]] std::string text() const { return function + " (" + place + ")"; }

  /// Whether this is CPython running Python code, which py-spy shows in its place.
  [[nodiscard]] bool interprets_python() const {
    return function.starts_with("_PyEval_") || function.starts_with("PyEval_Eval") ||
           function.starts_with("_TAIL_CALL_");
  }
};

/// Innermost first.
using Frames = std::vector<StackFrame>;

}  // namespace jobq::workers
