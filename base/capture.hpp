#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace jobq {

struct Captured {
  bool succeeded = false;
  std::string output;
  /// If it failed: its stderr, or why it gave none.
  std::string complaint;
};

/// Runs a program, found on PATH, with `input` as its stdin. It is killed if it outlasts `limit`.
Captured capture(const std::vector<std::string>& command, Millis limit,
                 std::string_view input = {});

}  // namespace jobq
