#include "clients/cli/notify/trouble.hpp"

#include <format>

#include "base/units.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::cli {

std::optional<RuleTrouble> find_rule_trouble(const store::ViewRow& rule, Instant now) {
  const std::string id = rule.text("id");
  const std::string undelivered =
      std::format("rule {} has not delivered {}", id,
                  counted(rule.integer("waiting") + rule.integer("given_up"), "end"));
  if (rule.integer("paused") != 0) {
    return RuleTrouble{
        std::format("rule {} is paused, since this queue was restored or copied", id),
        std::format("check its command, and run 'jq notify resume {}'", id)};
  }
  if (rule.has("error")) {
    return RuleTrouble{
        std::format("{}: for task {}, {}", undelivered, rule.text("failed_task"),
                    rule.text("error")),
        std::format("mend the command, and 'jq notify resume {}' tries again at once", id)};
  }
  if (const Millis wait = now - rule.time("waiting_since").value_or(now);
      wait > std::chrono::minutes(1)) {
    return RuleTrouble{
        std::format("{}, of which the first was {} ago", undelivered, format_duration(wait)),
        std::format("unless its command is just slow, run 'jq notify resume {}'", id)};
  }
  return std::nullopt;
}

}  // namespace jobq::cli
