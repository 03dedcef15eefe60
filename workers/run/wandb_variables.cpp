#include "workers/run/wandb_variables.hpp"

#include <algorithm>
#include <array>
#include <format>

namespace jobq::workers {

void forget_submitters_wandb_run(Environment& environment) {
  // It is the socket of a process that ends with the submitter.
  environment.erase("WANDB_SERVICE");
  if (const auto ours = environment.extract("JQ_WANDB_RUN_ID")) {
    if (value_of(environment, "WANDB_RUN_ID") == ours.mapped()) {
      environment.erase("WANDB_RUN_ID");
      environment.erase("WANDB_RESUME");
    }
  }
}

void set_wandb_variables(Environment& environment, const protocol::Start& start,
                         const std::string& queue_id) {
  constexpr auto choices = std::to_array(
      {"WANDB_RUN_ID", "WANDB_RESUME", "WANDB_RESUME_FROM", "WANDB_FORK_FROM", "WANDB_SWEEP_ID"});
  if (std::ranges::any_of(choices, [&](const char* name) { return environment.contains(name); })) {
    return;
  }
  environment["WANDB_RUN_ID"] = environment["JQ_WANDB_RUN_ID"] =
      std::format("jq-{}-{}-{}{}", queue_id.substr(0, 12), start.id.task, start.fresh_after,
                  start.id.rank > 0 ? std::format("-rank{}", start.id.rank) : "");
  environment["WANDB_RESUME"] = "allow";
}

}  // namespace jobq::workers
