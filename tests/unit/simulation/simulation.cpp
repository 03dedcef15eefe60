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
constexpr std::int64_t gibibyte = 1 << 30;

/// Those without a pipe share the queue's folder of spools, and so clear up after each other.
/// To the queue all are on one host, or their ranks would need an address beyond the loopback.
protocol::Hello describe(const std::string& name, Capacity capacity, bool has_pipe) {
  return {.name = name,
          .host = "simulated",
          .address = "127.0.0.1",
          .process = {.machine = "simulated " + name},
          .capacity = std::move(capacity),
          .lease = 6s,
          .home = has_pipe ? name : ""};
}

}  // namespace

Simulation::Simulation(const fs::path& folder, std::uint64_t seed, Tally& tally)
    : stage_(folder, seed, tally) {
  // The GPUs have names that no real one has.
  hosts_.emplace_back(stage_, describe("small", {.cpus = 1, .memory = 2 * gibibyte}, false));
  hosts_.emplace_back(
      stage_,
      describe("large", {.cpus = 3, .memory = 6 * gibibyte, .gpus = {{"a"}, {"b"}}}, false));
  hosts_.emplace_back(stage_,
                      describe("far", {.cpus = 2, .memory = 4 * gibibyte, .gpus = {{"c"}}}, true));
  hosts_.emplace_back(stage_, describe("pooled", {.cpus = 2}, true), MachineId{1});
  stage_.meanwhile = [this] {
    check();
    while (stage_.strikes(1) && stage_.dice.below(4) > 0) {
      take_stormy_step();
    }
  };
}

void Simulation::run() {
  while (steps_ < stormy_steps) {
    take_stormy_step();
  }
  calm_down();

  store::empty_trash(stage_.store);
  stage_.runs.excuse_undelivered();
  stage_.referee.check_for_stray_files();
  require(store::prune_tasks(stage_.store, {}, {}).untouched.empty(),
          "an ended task cannot be pruned");
  stage_.referee.excuse("prune");
  check();
  stage_.referee.check_for_stray_files();
}

void Simulation::take_stormy_step() {
  Dice& dice = stage_.dice;
  // Some time always passes, since the workers go by timers.
  pass_time(Millis(dice.below(dice.one_in(25) ? 1500 : 60)));
  if (dice.one_in(10)) {
    act_as_user(stage_);
  } else if (stage_.strikes(350)) {
    stage_.referee.saw("clock jump");
    stage_.clock.jump(std::chrono::seconds(dice.between(-30, 30)));
  } else if (FakeHost& host = dice.pick(hosts_); busy_.insert(&host).second) {
    act_on(host);
    busy_.erase(&host);
  }
  check();
}

void Simulation::act_on(FakeHost& host) {
  const int chance = stage_.dice.below(100);
  if (chance < 55) {
    host.run_worker();
  } else if (chance < 91) {
    host.run_programs();
  } else if (chance < 97) {
    host.deliver_late_request();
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
  store::Database& db = stage_.store.database();
  for (int round = 0; round < most_calm_rounds; ++round) {
    // A spawn that is still on its way may add children that are held.
    store::release_tasks(stage_.store, {.states = {TaskState::held}});
    pass_time(1s);
    for (FakeHost& host : hosts_) {
      for (const auto step :
           {&FakeHost::run_worker, &FakeHost::run_programs, &FakeHost::deliver_late_request}) {
        (host.*step)();
      }
      check();
    }
    if (!db.exists("SELECT 1 FROM jq_task WHERE finished_at_ms IS NULL") &&
        stage_.runs.is_all_delivered() && std::ranges::all_of(hosts_, &FakeHost::is_at_rest)) {
      return;
    }
  }
  store::Rows left = db.query(R"sql(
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
