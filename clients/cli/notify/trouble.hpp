#pragma once

#include <optional>
#include <string>

#include "queue/store/read/view_row.hpp"

namespace jobq::cli {

struct RuleTrouble {
  std::string detail;
  std::string next_step;
};

/// `rule` is from `read_notify_rules`. The words have nothing that its command printed.
std::optional<RuleTrouble> find_rule_trouble(const store::ViewRow& rule, Instant now);

}  // namespace jobq::cli
