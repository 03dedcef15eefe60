#include "provisioners/options/syntax.hpp"

#include "provisioners/options/options.hpp"

namespace jobq::provisioners {

std::vector<Syntax> pool_syntaxes() {
  const Operands pool{.usage = "POOL", .least = 1, .most = 1};
  const Option dry_run{"dry-run", "", "show what would be made, at what price; change nothing"};
  std::vector<Syntax> all{
      {.name = "pool add",
       .summary = "define a pool of machines",
       .details = "'jq pool run' makes its machines, for the tasks enqueued with --pool NAME. An "
                  "option that only some providers take names them in brackets.",
       .operands = {.usage = "NAME", .least = 1, .most = 1},
       .options = pool_options() + Options{dry_run},
       .examples = {{"jq pool add lab --provider ssh --host gpu1 --host gpu2", "Your own hosts"},
                    {"jq pool add hpc --provider slurm --partition gpu --max 8", "A cluster"},
                    {"jq pool add cheap --provider vast --gpu-type 4090 --budget 20 --dry-run",
                     "What would it cost?"}}},
      {.name = "pool set",
       .summary = "change a pool",
       .details = "An option replaces its old value, and a repeatable one is added. Machines that "
                  "were set up the old way finish their tasks, and are replaced.",
       .operands = pool,
       .options = pool_options() + Options{{.name = "unset",
                                            .value = "OPTION[=VALUE]",
                                            .help = "take out an option, or one of its values",
                                            .repeats = true}},
       .examples = {{"jq pool set cheap --budget 50", "Raise the budget"},
                    {"jq pool set lab --host gpu3 --unset host=gpu1", "Swap a host"}}},
      {.name = "pool list",
       .summary = "show the pools, their machines and the cost so far",
       .operands = {.usage = "[POOL]", .most = 1},
       .options = {{"all", "", "also the machines that are gone"}, {"json", "", "print JSON"}},
       .examples = {{"jq pool list", ""}, {"jq pool list lab", "With its options"}}},
      {.name = "pool run",
       .summary = "make and destroy machines as tasks come and go",
       .details = "One runs for each queue. Stopping it leaves machines and their tasks running, "
                  "and the next one takes them over. It first destroys any that cannot end their "
                  "own rental.",
       .options = {{"until-idle", "", "when no task is left, destroy the machines and exit"},
                   dry_run,
                   {"quiet", "", "log only warnings and errors", 'q'}},
       .examples = {{"jq pool run", ""}, {"jq service install --pools", "Keep it running"}}},
      {.name = "pool pause",
       .summary = "have a pool start no more tasks, and let its machines go",
       .operands = pool,
       .options = {{"now", "", "have running tasks checkpoint, and requeue them"}},
       .examples = {{"jq pool pause cheap", ""}}},
      {.name = "pool resume",
       .summary = "have a paused pool make machines again",
       .details = "It also forgets the boots that failed, and the machines that were too small.",
       .operands = pool,
       .examples = {{"jq pool resume cheap", ""}}},
      {.name = "pool rm",
       .summary = "destroy a pool's machines, and remove it",
       .details = "Running tasks checkpoint, and are requeued with no retry used. It returns when "
                  "the provider has confirmed that nothing is left.",
       .operands = pool,
       .options = {{"timeout", "DURATION",
                    "how long a host or the provider may fail to answer (default: 30s)"},
                   {"force", "", "then remove the pool all the same"}},
       .examples = {{"jq pool rm cheap", ""}}}};
  for (Syntax& syntax : all) {
    syntax.options.push_back(queue_option());
  }
  return all;
}

}  // namespace jobq::provisioners
