#include "tests/unit/simulation/simulation.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "queue/store/tasks/control.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/unit/simulation/fake_user.hpp"
#include "tests/unit/simulation/urgency_referee.hpp"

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
  stage_.is_calm = true;
  try_urgent_tasks();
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

void Simulation::take_calm_rounds(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    pass_time(1s);
    for (FakeHost& host : hosts_) {
      for (const auto step :
           {&FakeHost::run_worker, &FakeHost::run_programs, &FakeHost::deliver_late_request}) {
        (host.*step)();
      }
      check();
    }
  }
}

void Simulation::try_urgent_tasks() {
  constexpr int rounds_to_settle = 35;  // Past the leases, and the pause after a failed start.
  constexpr int rounds_to_make_room = 40;
  constexpr int top_priority = 1000;
  store::Database& db = stage_.store.database();
  stage_.are_programs_endless = true;
  take_calm_rounds(rounds_to_settle);

  std::vector urgent{add_urgent_task(stage_, top_priority)};
  const bool must_start = can_surely_make_room(db, urgent.front());
  for (int more = stage_.dice.below(3); more > 0; --more) {
    urgent.push_back(add_urgent_task(stage_, top_priority));
  }
  take_calm_rounds(rounds_to_make_room);
  require(!must_start ||
              db.exists("SELECT 1 FROM sim_open WHERE task = :id", {{":id", urgent.front()}}),
          "it has made no room, though it could", urgent.front());
  check_victims(db, stage_.referee, urgent);
  stage_.are_programs_endless = false;
}

void Simulation::calm_down() {
  store::Database& db = stage_.store.database();
  for (int round = 0; round < most_calm_rounds; ++round) {
    // A spawn that is still on its way may add children that are held.
    store::release_tasks(stage_.store, {.states = {TaskState::held}});
    take_calm_rounds(1);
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
