#include "tests/unit/simulation/simulation.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "queue/store/tasks/control.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/unit/simulation/fake_user.hpp"

namespace jobq::simulation {
namespace {

using namespace std::chrono_literals;

constexpr int stormy_steps = 1500;
constexpr int most_calm_rounds = 600;

Hello describe(const std::string& name, Capacity capacity, bool has_pipe) {
  return {.name = name,
          .host = name,
          .address = name,
          .process = {.machine = "simulated " + name},
          .capacity = std::move(capacity),
          .lease = 6s,
          .home = has_pipe ? name : ""};
}

}  // namespace

Simulation::Simulation(const fs::path& folder, std::uint64_t seed, Tally& tally)
    : stage_(folder, seed, tally) {
  hosts_.emplace_back(stage_, describe("small", {.cpus = 1, .memory = 2}, false));
  hosts_.emplace_back(stage_,
                      describe("large", {.cpus = 3, .memory = 6, .gpus = {{"0"}, {"1"}}}, false));
  hosts_.emplace_back(stage_, describe("far", {.cpus = 2, .memory = 4, .gpus = {{"0"}}}, true));
  hosts_.emplace_back(stage_, describe("pooled", {.cpus = 2}, true), MachineId{1});
}

void Simulation::run() {
  while (steps_ < stormy_steps) {
    take_stormy_step();
    check();
  }
  calm_down();

  empty_trash(stage_.store);
  stage_.referee.check_for_stray_files();
  require(prune_tasks(stage_.store, {}, {}).untouched.empty(), "an ended task cannot be pruned");
  stage_.referee.excuse("prune");
  check();
  stage_.referee.check_for_stray_files();
}

void Simulation::take_stormy_step() {
  Dice& dice = stage_.dice;
  FakeHost& host = dice.pick(hosts_);
  const int chance = dice.below(100);
  if (chance < 40) {
    host.talk();
  } else if (chance < 70) {
    host.work();
  } else if (chance < 80) {
    act_as_user(stage_);
  } else if (chance < 88) {
    pass_time(Millis(dice.below(1500)));
  } else if (chance < 93) {
    host.deliver_late_request();
  } else if (chance < 97) {
    host.clear_up();
  } else if (stage_.strikes(12)) {
    stage_.referee.saw("clock jump");
    stage_.clock.jump(std::chrono::seconds(dice.between(-30, 30)));
  } else if (stage_.strikes(1)) {
    host.suffer();
  }
}

void Simulation::pass_time(Millis time) {
  stage_.clock.advance(time);
  pool_watch_.look();
}

void Simulation::calm_down() {
  stage_.is_calm = true;
  Database& db = stage_.store.database();
  for (int round = 0; round < most_calm_rounds; ++round) {
    // A spawn that is still on its way may add children that are held.
    release_tasks(stage_.store, {.states = {TaskState::held}});
    pass_time(1s);
    for (FakeHost& host : hosts_) {
      for (const auto step : {&FakeHost::talk, &FakeHost::work, &FakeHost::deliver_late_request,
                              &FakeHost::clear_up}) {
        (host.*step)();
      }
      check();
    }
    if (!db.exists("SELECT 1 FROM jq_task WHERE finished_at_ms IS NULL") &&
        std::ranges::all_of(hosts_, &FakeHost::is_at_rest)) {
      return;
    }
  }
  Rows left = db.query(R"sql(
      SELECT group_concat(id || ' is ' || state, ', ') AS tasks
      FROM jq_task WHERE finished_at_ms IS NULL)sql");
  left.next();
  throw Breach("the faults have stopped, but the work does not end: " + left.text("tasks"));
}

void Simulation::check() {
  stage_.referee.check();
  stage_.exchanges.check_leases();
  ++steps_;
}

}  // namespace jobq::simulation
