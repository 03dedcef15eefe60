#include <array>
#include <format>

#include "base/command_line/program.hpp"
#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/simulation/simulation.hpp"

namespace jobq::simulation {
namespace {

/// A long run in which one of these never happened has stopped testing it.
constexpr int long_run = 10'000;
constexpr auto expected = std::to_array({"clock jump",
                                         "dead keeper",
                                         "event cancelled",
                                         "event preempted",
                                         "event reclaimed",
                                         "event skipped",
                                         "event stopped",
                                         "event worker-back",
                                         "failed start",
                                         "failed transaction",
                                         "frozen worker",
                                         "joined checkpoint",
                                         "late request",
                                         "lost reply",
                                         "lost request",
                                         "lost spool",
                                         "purged spool",
                                         "refusal",
                                         "repeated request",
                                         "resume",
                                         "room made among endless tasks",
                                         "run delivered for a dead worker",
                                         "run spawned",
                                         "stale run"});

/// Returns the number of steps.
int simulate_one(int seed, const std::string& keep, Tally& tally) {
  const ScratchFolder scratch;
  Simulation simulation(keep.empty() ? scratch / "" : fs::path(keep) / std::to_string(seed), seed,
                        tally);
  try {
    simulation.run();
  } catch (const std::exception& error) {
    throw UserError(
        std::format("seed {0}, step {1}: {2}; to see its queue, run '{3} --seed {0} --keep DIR'",
                    seed, simulation.steps(), error.what(), program_name()));
  }
  return simulation.steps();
}

int simulate(const Arguments& arguments) {
  const int first_seed = arguments.integer("seed", 0, 1'000'000'000).value_or(1);
  const int least_steps = arguments.integer("steps", 1).value_or(1);
  Tally tally;
  std::int64_t steps = 0;
  int seed = first_seed;
  for (; steps < least_steps; ++seed) {
    steps += simulate_one(seed, arguments.text("keep"), tally);
  }
  for (const auto& [what, times] : tally) {
    print(std::format("{:9} {}\n", times, what));
  }
  for (const char* what : expected) {
    if (steps >= long_run && !tally.contains(what)) {
      throw UserError(std::format("in {} steps there was no {}", steps, what));
    }
  }
  print(std::format("no fault in {} steps, with seeds {} to {}\n", steps, first_seed, seed - 1));
  return 0;
}

int dispatch(std::span<const std::string> words) {
  const Syntax syntax{
      .summary = "drive a queue through random faults, and check its invariants after each step",
      .options = {{"seed", "N", "the first seed (default: 1)"},
                  {"steps", "N", "go on to the next seeds until there have been this many steps"},
                  {"keep", "DIR", "leave each seed's queue in a new folder under DIR"}}};
  return run_command(syntax, words, simulate);
}

}  // namespace
}  // namespace jobq::simulation

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, jobq::simulation::dispatch);
}
