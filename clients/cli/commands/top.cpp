#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {

Command top_command() {
  return {.syntax = {
              .name = "top",
              .summary = "watch tasks, GPUs and logs live",
              .details = "It fills the terminal. There, ? lists the keys, and q quits.",
              .operands = selection_operands(),
              .options = selection_options() +
                         Options{{"interval", "DURATION", "between refreshes (default: 1s)"}},
              .examples = {{"jq top", ""}, {"jq top --group sweep", "Only the tasks of a sweep"}}}};
}

}  // namespace jobq::cli
