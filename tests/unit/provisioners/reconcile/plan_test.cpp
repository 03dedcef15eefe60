#include "provisioners/reconcile/plan.hpp"

#include <format>
#include <utility>

#include <gmock/gmock.h>

#include "provisioners/reconcile/budget.hpp"
#include "provisioners/reconcile/inventory.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using enum store::MachineState;

constexpr Instant noon{std::chrono::sys_days(std::chrono::year(2030) / 1 / 2) + 12h};

Capacity with_gpus(int count) {
  Capacity capacity{.cpus = 8};
  for (int index = 0; index < count; ++index) {
    capacity.gpus.push_back({.id = std::to_string(index)});
  }
  return capacity;
}

/// A pool of at most four machines, whose reconciler has watched for a day.
class PlanTest : public testing::Test {
 protected:
  PlanTest() { pool.machines.reserve(16); }

  /// A class of its own, behind those that are there.
  store::ReadyClass& ready(int count, Needs needs = {}) {
    needs.pool = "p";
    store::ReadyClass line{.class_id = std::ssize(pool.demand.lines) + 1,
                           .needs = std::move(needs),
                           .place = {.task = next_task}};
    while (std::ssize(line.tasks) < count) {
      line.tasks.push_back(next_task++);
    }
    return pool.demand.lines.emplace_back(line);
  }

  MachineFacts& booting(const store::MachinePurpose& purpose = {}) {
    return pool.machines.emplace_back(MachineFacts{.record = {.id = std::ssize(pool.machines) + 1,
                                                              .state = starting,
                                                              .state_since = pool.now,
                                                              .purpose = purpose},
                                                   .reported = Machine::State::running,
                                                   .link = MachineConnection::Status()});
  }

  MachineFacts& idle(Capacity capacity = {}, const store::MachinePurpose& purpose = {}) {
    capacity.pool = "p";
    MachineFacts& machine = booting(purpose);
    machine.record.state = running;
    machine.record.worker =
        store::WorkerRecord{.seen_at = pool.now, .capacity = std::move(capacity)};
    return machine;
  }

  MachineFacts& busy() {
    MachineFacts& machine = idle();
    machine.record.runs.push_back({.place = {.task = 999}, .needs = {.pool = "p"}});
    return machine;
  }

  void cut(MachineFacts& machine) const {
    machine.link->trouble = "no route";
    machine.cut_since = pool.now;
  }

  void rent_with_budget(double dollars) {
    pool.pool.provider = "vast";
    pool.pool.is_rented = true;
    pool.pool.rental.budget = dollars;
  }

  void use_hosts(const std::vector<std::string>& hosts) {
    pool.pool.provider = "ssh";
    pool.pool.ssh.hosts = hosts;
    scaling.max = static_cast<int>(hosts.size());
    for (MachineFacts& machine : pool.machines) {
      machine.record.particulars.host = hosts.at(machine.record.id - 1);
    }
  }

  static store::MachinePurpose made_for(const store::ReadyClass& line) {
    return {.class_id = line.class_id, .needs = line.needs};
  }

  [[nodiscard]] std::vector<store::MachinePurpose> orders() const { return decide(pool).orders; }

  /// Each as "1 retiring: it was idle for 5m", with "[boot]" or "[misfit]" if it is to blame.
  [[nodiscard]] std::vector<std::string> changes() const {
    std::vector<std::string> told;
    for (const Change& change : decide(pool).changes) {
      told.push_back(std::format("{} {}: {}{}", change.machine, name_of(change.to), change.reason,
                                 change.fault ? std::format(" [{}]", name_of(*change.fault)) : ""));
    }
    return told;
  }

  Situation pool{.pool = {.name = "p", .provider = "slurm", .scaling = {.max = 4}},
                 .now = noon,
                 .watching_since = noon - 24h};
  Scaling& scaling = pool.pool.scaling;
  TaskId next_task = 1;
};

TEST_F(PlanTest, MachinesAreOrderedForWhatWaitsUpToTheMaximum) {
  EXPECT_THAT(orders(), IsEmpty());
  ready(2);
  EXPECT_THAT(orders(), SizeIs(2));

  ready(10, {.gpu_millis = whole_gpu});
  ASSERT_THAT(orders(), SizeIs(4));
  EXPECT_EQ(orders()[1].needs.gpu_millis, 0);
  EXPECT_EQ(orders()[2].needs.gpu_millis, whole_gpu);
}

TEST_F(PlanTest, RoomThatIsThereOrOnItsWayIsNotOrderedAgain) {
  booting(made_for(ready(7)));
  idle({.cpus = 3});
  busy();
  pool.guests.push_back({.worker = {.capacity = {.pool = "p", .cpus = 2}}});
  scaling.max = 10;

  EXPECT_THAT(orders(), SizeIs(1));
  EXPECT_THAT(decide(pool).wanted, ElementsAre(2));
}

TEST_F(PlanTest, ANewMachineIsExpectedToBeLikeTheLast) {
  ready(9).usual = Capacity{.pool = "p", .cpus = 8};
  EXPECT_THAT(orders(), SizeIs(2));
}

TEST_F(PlanTest, AGroupsLimitCapsWhatIsOrdered) {
  ready(10).gate = 7;
  pool.demand.gate_room[7] = 2;
  EXPECT_THAT(orders(), SizeIs(2));

  pool.demand.gate_room[7] = 0;
  EXPECT_THAT(orders(), IsEmpty());
  EXPECT_TRUE(decide(pool).has_prospects);
}

TEST_F(PlanTest, NothingIsOrderedForTasksThatCannotRunThere) {
  pool.pool.worker.cpus = 4;
  ready(1, {.cpus = 8});
  ready(1, {.labels = {{"room", "7"}}});
  ready(1).is_given_up = true;
  pool.refused.insert(ready(1).class_id);

  EXPECT_THAT(orders(), IsEmpty());
  EXPECT_FALSE(decide(pool).has_prospects);
}

TEST_F(PlanTest, AClassWithoutAnOfferHoldsUpNoOther) {
  pool.resting.insert(ready(5, {.gpu_millis = whole_gpu}).class_id);
  EXPECT_TRUE(decide(pool).has_prospects);
  ready(1);

  ASSERT_THAT(orders(), SizeIs(1));
  EXPECT_EQ(orders()[0].class_id, 2);
}

TEST_F(PlanTest, StraysAndLeavingMachinesCountTowardsTheMaximum) {
  ready(10);
  pool.strays = 1;
  idle().record.state = destroying;
  EXPECT_THAT(orders(), SizeIs(2));
}

TEST_F(PlanTest, TheLongestIdleGoDownToTheMinimum) {
  scaling.min = 2;
  EXPECT_THAT(orders(), SizeIs(2));
  idle().record.worked_at = noon + 1min;
  idle();
  busy();

  pool.now += 5min - 1ms;
  EXPECT_THAT(changes(), IsEmpty());
  pool.now += 1h;
  EXPECT_THAT(changes(), ElementsAre("2 retiring: it was idle for 5m"));
  EXPECT_TRUE(decide(pool).changes.at(0).only_if_idle);
  EXPECT_THAT(orders(), IsEmpty());
}

TEST_F(PlanTest, AnIdleMachineStaysForAReadyTaskUnlessItNeverTakesIt) {
  MachineFacts& machine = idle();
  pool.now += 1h;
  ready(1);
  machine.wanted_since = pool.now;
  EXPECT_THAT(changes(), IsEmpty());

  pool.now += 2min;
  EXPECT_THAT(changes(), ElementsAre("1 retiring: its worker took no task [misfit]"));
}

TEST_F(PlanTest, APausedOrFinishingPoolKeepsNoIdleMachine) {
  scaling.min = 3;
  idle();
  busy();
  pool.is_finishing = true;
  EXPECT_THAT(changes(), ElementsAre("1 retiring: no task needs it"));
  EXPECT_THAT(orders(), IsEmpty());

  pool.is_finishing = false;
  pool.state = store::PoolState::paused;
  ready(1, {.cpus = 2});
  EXPECT_THAT(changes(), ElementsAre("1 retiring: its pool is paused"));
  EXPECT_THAT(orders(), IsEmpty());
}

TEST_F(PlanTest, AtTheMaximumOneIdleMachineAtATimeMakesWayForALargerOne) {
  scaling.max = 2;
  idle();
  idle();
  ready(5, {.gpu_millis = whole_gpu});
  EXPECT_THAT(changes(), ElementsAre(HasSubstr("1 retiring: it makes way")));

  pool.machines[0].record.state = retiring;
  EXPECT_THAT(changes(), IsEmpty());
  EXPECT_TRUE(decide(pool).has_prospects);
}

TEST_F(PlanTest, AMachineThatTurnsOutTooSmallGoesAtOnce) {
  idle({.cpus = 2}, made_for(ready(1, {.cpus = 4})));
  EXPECT_THAT(changes(), ElementsAre("1 retiring: it is too small: the task needs 4 CPUs; the "
                                     "largest worker has 2 [misfit]"));
}

TEST_F(PlanTest, EachTaskGetsADedicatedMachineThatGoesWithIt) {
  scaling.dedicated = true;
  store::MachinePurpose purpose = made_for(ready(2));
  purpose.task = 1;
  idle({.cpus = 8}, purpose).record.is_awaited = true;
  ASSERT_THAT(orders(), SizeIs(1));
  EXPECT_EQ(orders()[0].task, 2);
  EXPECT_THAT(changes(), IsEmpty());

  pool.demand.lines[0].tasks = {2};
  pool.machines[0].record.is_awaited = false;
  EXPECT_THAT(changes(), ElementsAre("1 retiring: task 1 no longer needs it"));
}

TEST_F(PlanTest, RanksAreSpreadOverAsManyMachinesAsThePoolMayHave) {
  ready(1, {.gpu_millis = whole_gpu, .ranks = 3});
  ASSERT_THAT(orders(), SizeIs(3));
  EXPECT_EQ(orders()[0].ranks, 1);

  scaling.max = 2;
  for (const bool dedicated : {false, true}) {
    scaling.dedicated = dedicated;
    ASSERT_THAT(orders(), SizeIs(2));
    EXPECT_EQ(orders()[0].ranks, 2);
  }
}

TEST_F(PlanTest, AMachineWaitsPastItsIdleTimeForThoseOfTheOtherRanks) {
  const store::MachinePurpose purpose = made_for(ready(1, {.gpu_millis = whole_gpu, .ranks = 2}));
  idle(with_gpus(1), purpose);
  MachineFacts& late = booting(purpose);
  late.record.state = queued;
  late.reported = Machine::State::queued;
  pool.now += 10h;

  EXPECT_THAT(changes(), IsEmpty());
  EXPECT_THAT(orders(), IsEmpty());

  pool.demand.lines.clear();
  EXPECT_THAT(changes(), ElementsAre(HasSubstr("idle"), "2 retiring: no task needs it"));
}

TEST_F(PlanTest, RanksOnRentedMachinesOrLocalGpusGetOneMachineForAll) {
  idle(with_gpus(1));
  idle(with_gpus(1));
  ready(1, {.gpu_millis = whole_gpu, .ranks = 2});
  EXPECT_THAT(orders(), IsEmpty());

  for (const char* provider : {"runpod", "local"}) {
    pool.pool.provider = provider;
    pool.pool.is_rented = !is_local(pool.pool);
    ASSERT_THAT(orders(), SizeIs(1));
    EXPECT_EQ(orders()[0].ranks, 2);
  }
}

TEST_F(PlanTest, ALocalPoolGrowsOnlyWhileTheHostHasFreeGpus) {
  pool.pool.provider = "local";
  const store::MachinePurpose purpose = made_for(ready(5, {.gpu_millis = whole_gpu}));
  EXPECT_THAT(orders(), SizeIs(1));

  store::WorkerRecord& worker = idle(with_gpus(2), purpose).record.worker.value();
  EXPECT_THAT(orders(), IsEmpty());
  worker.capacity.cpus = 1;
  EXPECT_THAT(orders(), SizeIs(1));

  worker.unavailable_gpus = {"0", "1"};
  pool.now += 1h;
  EXPECT_THAT(orders(), IsEmpty());
  EXPECT_THAT(changes(), IsEmpty());
  EXPECT_TRUE(decide(pool).has_prospects);
}

TEST_F(PlanTest, AHostIsNotLeftWhileItsWorkerWaitsForItsTurn) {
  const store::MachinePurpose purpose = made_for(ready(1, {.gpu_millis = whole_gpu}));
  store::WorkerRecord& worker = idle(with_gpus(1), purpose).record.worker.value();
  use_hosts({"a"});
  worker.unavailable_gpus = {"0"};
  pool.now += 1h;
  EXPECT_THAT(changes(), ElementsAre("1 retiring: its GPUs are in other hands [misfit]"));

  worker.gpu_holders = {{"0", "held by ada"}};
  worker.reserved_for = 1;
  EXPECT_THAT(changes(), IsEmpty());
}

TEST_F(PlanTest, RanksThatCannotAllBePlacedLeaveTheirRoomToOthers) {
  idle();
  idle();
  use_hosts({"a", "b"});
  ready(1, {.ranks = 3});
  EXPECT_FALSE(decide(pool).has_prospects);

  ready(1);
  EXPECT_TRUE(decide(pool).has_prospects);
}

TEST_F(PlanTest, AMachineRunsOnceItsWorkerHasJoined) {
  idle().record.state = starting;
  EXPECT_THAT(changes(), ElementsAre("1 running: "));
}

TEST_F(PlanTest, TheBootDeadlineCountsOnlyTimeThatWasWatched) {
  cut(booting(made_for(ready(1))));
  pool.now += 15min;
  EXPECT_THAT(changes(), ElementsAre("1 retiring: it did not boot in 15m: no route [boot]"));

  pool.watching_since = pool.now - 1min;
  EXPECT_THAT(changes(), IsEmpty());
}

TEST_F(PlanTest, EveryWayOfNotBootingIsAFailedBoot) {
  booting().link = MachineConnection::Status{.trouble = "set-up failed", .is_hopeless = true};
  booting().reported = Machine::State::broken;
  booting().is_gone = true;
  idle().is_gone = true;

  EXPECT_THAT(changes(),
              ElementsAre("1 retiring: set-up failed [boot]", "2 destroying: it has failed [boot]",
                          "3 destroyed: the provider no longer has it [boot]",
                          "4 destroyed: the provider no longer has it"));
}

TEST_F(PlanTest, AMachineOutOfReachIsGivenUpButNotTheUsersOwnHost) {
  cut(busy());
  pool.now += 74min;
  EXPECT_THAT(changes(), IsEmpty());
  pool.now += 1min;
  EXPECT_THAT(changes(), ElementsAre(HasSubstr("1 destroying: it was out of reach")));

  use_hosts({"a"});
  EXPECT_THAT(changes(), IsEmpty());
  pool.pool.ssh.hosts = {"b"};
  EXPECT_THAT(changes(), ElementsAre("1 retiring: its host has left the pool"));
}

TEST_F(PlanTest, AStoppedMachineIsStartedAgainOnlyIfItMayHoldResults) {
  MachineFacts& machine = busy();
  machine.reported = Machine::State::stopped;
  EXPECT_THAT(changes(), ElementsAre("1 destroying: it was stopped or pre-empted"));

  pool.now += 2h;
  EXPECT_THAT(changes(), ElementsAre(HasSubstr("1 resuming")));

  machine.record.state = resuming;
  machine.record.state_since = pool.now;
  EXPECT_THAT(changes(), IsEmpty());
  pool.now += 5min;
  EXPECT_THAT(changes(), ElementsAre("1 destroying: it had stopped, and did not start again"));
}

TEST_F(PlanTest, ARetiringMachineIsDestroyedOnceItHasDelivered) {
  MachineFacts& machine = busy();
  machine.record.state = retiring;
  machine.record.reason = "why";
  pool.now += 10min;
  EXPECT_THAT(changes(), IsEmpty());

  machine.link->is_retired = true;
  EXPECT_THAT(changes(), ElementsAre("1 destroying: why"));
}

TEST_F(PlanTest, APassingCutDoesNotAbandonALocalWorker) {
  MachineFacts& machine = idle();
  machine.record.state = retiring;
  cut(machine);
  EXPECT_THAT(changes(), ElementsAre("1 destroying: "));

  pool.pool.provider = "local";
  EXPECT_THAT(changes(), IsEmpty());
}

TEST_F(PlanTest, TasksCheckpointWhileTheBudgetStillPaysForThat) {
  rent_with_budget(100);
  store::MachineRecord& machine = busy().record;
  machine.particulars.price_per_hour = 60;
  machine.grace = 90s;  // With 3.5 minutes to deliver and destroy, $5.
  ready(1);

  pool.cost = 94.9;
  EXPECT_THAT(changes(), IsEmpty());
  pool.cost = 95.1;
  EXPECT_THAT(changes(), ElementsAre("1 retiring: its pool has reached its budget"));
  EXPECT_THAT(orders(), IsEmpty());
  EXPECT_TRUE(decide(pool).is_out_of_money);

  machine.state = retiring;
  EXPECT_THAT(changes(), IsEmpty());
  pool.cost = 99.6;
  EXPECT_THAT(changes(), ElementsAre("1 destroying: its pool has reached its budget"));
}

TEST_F(PlanTest, TasksStillCheckpointWhenTrafficHasTakenTheWholeBudget) {
  rent_with_budget(100);
  store::MachineRecord& machine = busy().record;
  machine.particulars.price_per_hour = 60;
  machine.particulars.traffic_cost = 20;
  pool.cost = 101;

  EXPECT_THAT(changes(), ElementsAre("1 retiring: its pool has reached its budget"));
}

TEST_F(PlanTest, AMachineIsRentedOnlyIfItCanWorkBeforeItHasToWindDown) {
  rent_with_budget(100);
  pool.cost = 90;
  EXPECT_TRUE(can_afford(pool, 60));
  EXPECT_EQ(affordable_lifetime(pool, 60), 10min);

  busy().record.particulars.price_per_hour = 60;
  EXPECT_FALSE(can_afford(pool, 60));
}

/// The queue knows machine 1, and a listing may lag by 30 s.
class InventoryTest : public testing::Test {
 protected:
  void list(const std::vector<Machine>& listed, Millis time) {
    inventory.after_listing(listed, {&known, 1}, noon + time, 30s);
  }

  store::MachineRecord known{.id = 1};
  Machine ours{.id = 1, .instance = "i-1"};
  Inventory inventory{noon};
};

TEST_F(InventoryTest, ACreateWithoutAnAnswerIsGivenUpOnlyOnceListingsHaveCaughtUp) {
  inventory.after_create(1, std::nullopt, noon + 1min);
  list({}, 89s);
  EXPECT_FALSE(inventory.is_gone(1));
  list({}, 90s);
  EXPECT_TRUE(inventory.is_gone(1));
}

TEST_F(InventoryTest, OneOmissionIsBelievedOnlyOfAMachineThatWasDestroyed) {
  known.state = running;
  list({ours}, 0s);
  list({}, 1s);
  EXPECT_FALSE(inventory.is_gone(1));
  list({}, 2s);
  EXPECT_TRUE(inventory.is_gone(1));

  known.state = destroying;
  list({ours}, 3s);
  EXPECT_FALSE(inventory.is_gone(1));
  list({}, 4s);
  EXPECT_TRUE(inventory.is_gone(1));
}

TEST_F(InventoryTest, ASecondMachineWithTheSameLabelIsAStray) {
  known.particulars.instance = "i-1";
  list({{.id = 1, .instance = "twin"}, ours, {.id = 2, .instance = "unknown"}}, 0s);

  EXPECT_EQ(inventory.find(1)->instance, "i-1");
  EXPECT_THAT(inventory.strays(), ElementsAre(testing::Field(&Machine::instance, "twin"),
                                              testing::Field(&Machine::instance, "unknown")));
}

}  // namespace
}  // namespace jobq::provisioners
