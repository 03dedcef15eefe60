#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jobq {

/// Only a problem stops work or puts it at risk.
enum class Severity : std::uint8_t { ok, warning, problem };

struct Finding {
  std::string check;
  Severity severity = Severity::ok;
  std::string detail;
  /// Empty when all is well.
  std::string next_step;
};

using Findings = std::vector<Finding>;

}  // namespace jobq
