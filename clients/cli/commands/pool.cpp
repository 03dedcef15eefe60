#include "base/errors.hpp"
#include "clients/cli/actions.hpp"
#include "clients/cli/command_table.hpp"
#include "provisioners/options/syntax.hpp"

namespace jobq::cli {
namespace {

/// A call that starts with an action never gets here.
int pool(const Arguments& /*arguments*/, Context& /*context*/) {
  throw UsageError("the action comes first, as in 'jq pool list'; see 'jq pool --help'");
}

}  // namespace

Command pool_command() {
  return with_actions_listed(
      {.syntax = {.name = "pool",
                  .summary = "keep workers on SSH hosts, Slurm or rented GPUs",
                  .operands = {.most = any_number},
                  .examples = {{"jq pool add lab --provider ssh --host gpu1 --host gpu2", ""},
                               {"jq pool run &", ""},
                               {"jq enqueue --pool lab --gpus 1 --job train", ""}}},
       .run = pool,
       .actions = provisioners::pool_syntaxes()});
}

}  // namespace jobq::cli
