#include "queue/store/pools/pools.hpp"

#include <list>

#include "base/command_line/parse.hpp"
#include "provisioners/options/options.hpp"
#include "provisioners/options/syntax.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/pools/demand.hpp"
#include "queue/store/pools/pool_history.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/runs/pending_work.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::provisioners {
namespace {

using testing::SizeIs;

/// The queue's side of the pool "p". The test plays the reconciler.
class PoolsTest : public QueueTest {
 protected:
  void make_pool(const PoolWords& words = {"--provider=slurm", "--max=4"}) {
    store::add_pool(store, read_checked_pool("p", words), words);
  }

  void set(PoolWords words) {
    words.emplace_back("p");
    const std::vector<Syntax> all = pool_syntaxes();
    const Arguments changes =
        parse_arguments(*std::ranges::find(all, "pool set", &Syntax::name), words);
    store::change_pool(store, "p", "its options", [&](const store::PoolRecord& before) {
      PoolWords changed = change_pool_words(before.words, changes);
      read_checked_pool("p", changed);
      return changed;
    });
  }

  store::PoolRecord pool() { return store::require_pool(db, "p"); }

  TaskId submit(TaskSpec spec = {}) {
    spec.needs.pool = "p";
    return add(spec);
  }

  store::MachineRecord machine(MachineId id) {
    for (const store::MachineRecord& record : store::read_machines(db, "p")) {
      if (record.id == id) {
        return record;
      }
    }
    return {.id = id, .state = store::MachineState::destroyed};
  }

  void write(const auto& action) {
    store::Writer writer(store);
    action(writer);
    writer.commit();
  }

  void move(MachineId id, store::MachineState state) {
    write([&](store::Writer& writer) {
      store::set_machine_state(writer, machine(id), state, "so it goes");
    });
  }

  MachineId create(const store::MachinePurpose& purpose = {}, double price = 0) {
    const MachineId id = store::request_machine(store, pool().spec, purpose, price);
    store::record_particulars(
        store, machine(id),
        {.instance = "i", .host = "h" + std::to_string(id), .price_per_hour = price}, false);
    return id;
  }

  PaperWorker& boot(const store::MachinePurpose& purpose = {}, int cpus = 1) {
    const MachineId id = create(purpose);
    PaperWorker& worker = workers.emplace_back(store, Capacity{.pool = "p", .cpus = cpus});
    db.run("UPDATE jq_worker SET machine_id = :machine WHERE id = :id",
           {{":machine", id}, {":id", worker.id}});
    move(id, store::MachineState::running);
    return worker;
  }

  store::MachinePurpose for_first_line() {
    const store::ReadyClass line = store::read_demand(db, pool().spec).lines.at(0);
    return {.class_id = line.class_id, .needs = line.needs};
  }

  /// The first reason, with a "!" after its kind if it will not go away by itself.
  std::string why(TaskId task) {
    const store::Reason reason = store::explain_task(store, task).reasons.at(0);
    return reason.kind + (reason.lasting ? "! " : " ") + reason.detail;
  }

  std::vector<std::string> machine_states() { return texts("SELECT state AS v FROM machines"); }

  store::Database& db = store.database();
  std::list<PaperWorker> workers;
  std::optional<File> reconciler = storage::try_lock_reconciler(store.paths());
};

TEST_F(PoolsTest, DefaultsFollowTheProvider) {
  const PoolSpec lab = read_checked_pool("p", {"--provider=ssh", "--host=a", "--host=b"});
  EXPECT_EQ(lab.scaling.min, 2);
  EXPECT_EQ(lab.scaling.max, 2);
  EXPECT_FALSE(lab.worker.shared_home);

  const PoolSpec rented = read_checked_pool("p", {"--provider=vast", "--budget=$2.50"});
  EXPECT_EQ(rented.rental.budget, 2.5);
  EXPECT_EQ(rented.scaling.min, 0);
  EXPECT_EQ(rented.ssh.transport, "openssh");
  EXPECT_FALSE(rented.worker.shared_home);

  EXPECT_TRUE(read_checked_pool("p", {"--provider=local"}).worker.shared_home);
}

TEST_F(PoolsTest, AChangeReplacesValuesAndAddsToLists) {
  make_pool({"--provider=ssh", "--host=a", "--host=b", "--label=x=1", "--label=y=1", "--idle=1m"});

  set({"--host=c", "--unset=host=a", "--label=x=2", "--idle=2m"});

  EXPECT_THAT(pool().words, ElementsAre("--provider=ssh", "--host=b", "--label=y=1", "--host=c",
                                        "--label=x=2", "--idle=2m"));
  EXPECT_THAT(refusal_as<UsageError>([&] { set({"--max=3"}); }), HasSubstr("more than the pool"));
  EXPECT_EQ(pool().spec.scaling.max, 2);
}

TEST_F(PoolsTest, DemandIsThePoolsReadyTasksInTheirOrderAndIsBounded) {
  make_pool({"--provider=slurm"});
  add();
  submit({.hold = true});
  add_all(std::vector(100, TaskSpec{.needs = {.pool = "p"}}));
  const TaskId urgent = submit({.group = "g", .priority = 1, .limit = 3, .needs = {.ranks = 4}});

  const store::Demand demand = store::read_demand(db, pool().spec);

  ASSERT_THAT(demand.lines, SizeIs(2));
  EXPECT_THAT(demand.lines[0].tasks, ElementsAre(urgent));
  EXPECT_EQ(demand.lines[0].needs.processes(), 4);
  EXPECT_EQ(demand.gate_room.at(demand.lines[0].gate), 3);
  EXPECT_THAT(demand.lines[1].tasks, SizeIs(64));
  EXPECT_EQ(demand.lines[1].tasks[0], 3);
}

TEST_F(PoolsTest, ADelayedTaskIsWaitedForAndWokenWithNoWorker) {
  make_pool();
  submit({.dependencies = {after(add())}});
  EXPECT_FALSE(store::has_work_coming_for_pools(db));

  const TaskId task = submit({.delay = 1h});
  EXPECT_TRUE(store::has_work_coming_for_pools(db));
  EXPECT_EQ(store::wake_delayed_tasks(store), clock.now() + 1h);
  clock.advance(1h);
  EXPECT_EQ(store::wake_delayed_tasks(store), std::nullopt);
  EXPECT_EQ(state(task), "ready");
}

TEST_F(PoolsTest, AWorkerStaysForWhatFollowsAPoolsTaskOnlyIfThatCanRun) {
  make_pool({"--provider=slurm", "--max=2", "--cpus=1"});
  PaperWorker worker(store);
  add({.dependencies = {after(submit({.needs = {.ranks = 3}}))}});
  EXPECT_TRUE(worker.exchange().idle);

  add({.dependencies = {after(submit({.needs = {.ranks = 2}}))}});
  EXPECT_FALSE(worker.exchange().idle);

  reconciler.reset();
  EXPECT_TRUE(worker.exchange().idle);
}

TEST_F(PoolsTest, CostRunsAtEachPriceUntilTheMachineIsGone) {
  make_pool({"--provider=vast", "--budget=10"});
  const MachineId id = create({}, 2);
  clock.advance(30min);
  EXPECT_DOUBLE_EQ(store::cost_of_pool(db, pool(), clock.now()), 1);

  store::record_particulars(store, machine(id), {.instance = "i", .price_per_hour = 0.5}, false);
  move(id, store::MachineState::destroying);
  clock.advance(1h);
  move(id, store::MachineState::destroyed);
  clock.advance(24h);

  EXPECT_DOUBLE_EQ(store::cost_of_pool(db, pool(), clock.now()), 1.5);
  EXPECT_THAT(texts("SELECT cost AS v FROM pools UNION ALL SELECT cost FROM machines"),
              ElementsAre("1.5", "1.5"));

  store::delete_pool(store, "p");
  make_pool({"--provider=vast", "--budget=10"});
  EXPECT_EQ(store::cost_of_pool(db, pool(), clock.now()), 0);
}

TEST_F(PoolsTest, OnlyALargerBudgetRevivesASpentPool) {
  make_pool({"--provider=vast", "--budget=10"});
  const TaskId task = submit();
  write([](store::Writer& writer) {
    store::set_pool_state(writer, "p", store::PoolState::spent, "it is broke");
  });

  EXPECT_THAT(why(task), HasSubstr("pool-budget! "));
  EXPECT_THAT(refusal_as<UserError>([&] { store::resume_pool(store, "p"); }),
              HasSubstr("--budget"));
  set({"--max=2"});
  EXPECT_EQ(pool().state, store::PoolState::spent);
  set({"--budget=11"});
  EXPECT_EQ(pool().state, store::PoolState::active);
}

TEST_F(PoolsTest, ThreeFailedBootsInARowPauseThePool) {
  make_pool();
  const auto fail = [&](int times) {
    for (int count = 0; count < times; ++count) {
      const store::MachineRecord failed = machine(create());
      write([&](store::Writer& writer) { store::count_failed_boot(writer, failed, "no driver"); });
    }
  };
  fail(2);
  write([&](store::Writer& writer) { store::count_good_boot(writer, machine(1)); });
  fail(2);
  EXPECT_EQ(pool().state, store::PoolState::active);

  fail(1);
  EXPECT_THAT(why(submit()), testing::MatchesRegex("pool-paused! .*no driver.*pool resume p'"));
  EXPECT_THAT(store::hosts_to_avoid(db, "p", std::nullopt, {}), SizeIs(5));

  store::resume_pool(store, "p");
  fail(2);
  EXPECT_EQ(pool().state, store::PoolState::active);
}

TEST_F(PoolsTest, AClassIsGivenUpAfterUselessMachinesUntilOneHasWorked) {
  make_pool();
  const TaskId first = submit();
  const TaskId second = submit();
  const store::MachinePurpose purpose = for_first_line();
  PaperWorker& worker = boot(purpose);
  worker.claim();
  for (const MachineId id : {create(purpose), create(purpose)}) {
    EXPECT_FALSE(store::read_demand(db, pool().spec).lines.at(0).is_given_up);
    write([&](store::Writer& writer) {
      store::count_misfit(writer, machine(id), "its GPUs are taken", 2);
    });
  }
  EXPECT_TRUE(store::read_demand(db, pool().spec).lines.at(0).is_given_up);

  worker.finish(first);
  worker.finish(second);
  write([&](store::Writer& writer) { store::count_good_fit(writer, pool().spec, machine(1)); });
  submit();
  EXPECT_FALSE(store::read_demand(db, pool().spec).lines.at(0).is_given_up);
}

TEST_F(PoolsTest, TheTasksOfADestroyedMachineReturnWithNoRetryUsed) {
  make_pool();
  const TaskId task = submit();
  PaperWorker& worker = boot();
  const store::MachineRecord as_planned = machine(1);
  worker.claim();
  EXPECT_FALSE(store::is_still_idle(db, as_planned));

  move(1, store::MachineState::destroying);

  EXPECT_EQ(state(task), "ready");
  EXPECT_THAT(outcomes(task), ElementsAre("stopped"));
  EXPECT_TRUE(worker.exchange().refused);
}

TEST_F(PoolsTest, NoTaskStartsOnceThePoolIsPaused) {
  make_pool();
  PaperWorker& worker = boot();
  create();

  store::pause_pool(store, "p", false);
  const TaskId task = submit();
  EXPECT_THAT(worker.claim(), IsEmpty());
  EXPECT_THAT(machine_states(), ElementsAre("draining", "retiring"));

  store::resume_pool(store, "p");
  EXPECT_THAT(worker.claim(), ElementsAre(task));
}

TEST_F(PoolsTest, NoTaskStartsWithASetUpThatHasBeenChanged) {
  make_pool();
  PaperWorker& worker = boot();
  set({"--max=8", "--idle=1h"});
  EXPECT_THAT(machine_states(), ElementsAre("running"));

  set({"--setup=module load cuda"});
  store::resume_pool(store, "p");
  submit();

  EXPECT_THAT(worker.claim(), IsEmpty());
  EXPECT_THAT(machine_states(), ElementsAre("draining"));
}

TEST_F(PoolsTest, ADedicatedMachineTakesOnlyItsOwnTask) {
  make_pool();
  submit({.priority = 1});
  const TaskId own = submit();
  store::MachinePurpose purpose = for_first_line();
  purpose.task = own;
  PaperWorker& worker = boot(purpose, 8);

  EXPECT_THAT(worker.claim(), ElementsAre(own));
  EXPECT_TRUE(machine(1).is_awaited);
  EXPECT_THAT(worker.finish(own), IsEmpty());
  EXPECT_FALSE(machine(1).is_awaited);
}

TEST_F(PoolsTest, RanksAreNotSeatedOnAMachineThatIsDedicatedToAnotherTask) {
  make_pool();
  boot({.task = submit({.hold = true})}).exchange();
  const TaskId pair = submit({.needs = {.ranks = 2}});
  EXPECT_THAT(boot({.task = pair}).claim(), IsEmpty());

  EXPECT_THAT(boot({.task = pair}).claim(), ElementsAre(pair));
}

TEST_F(PoolsTest, RanksAreNotSpreadOverRentedMachines) {
  make_pool({"--provider=vast", "--budget=10", "--max=4"});
  boot().exchange();
  const TaskId pair = submit({.needs = {.ranks = 2}});
  EXPECT_THAT(boot().claim(), IsEmpty());

  EXPECT_THAT(boot({}, 2).claim(), ElementsAre(pair, pair));
}

TEST_F(PoolsTest, WhyFollowsATaskThroughItsPool) {
  make_pool({"--provider=slurm", "--cpus=4"});
  const TaskId first = submit();
  const TaskId task = submit();
  EXPECT_THAT(why(add()), HasSubstr("machines are made for --pool p, but not for 'default'"));
  EXPECT_EQ(
      why(submit({.needs = {.cpus = 8}})),
      "pool-no-fit! pool p makes no machine for it: it needs 8 CPUs, and the pool has --cpus 4");
  EXPECT_THAT(why(task), HasSubstr("pool-growing "));

  const std::int64_t class_id = for_first_line().class_id.value();
  write([&](store::Writer& writer) {
    store::set_refusal(writer, "p", class_id, store::ProviderRefusal{.detail = "sold out"});
  });
  EXPECT_THAT(why(task), testing::MatchesRegex("pool-no-offer! .*sold out"));

  const MachineId slow = create();
  EXPECT_EQ(why(task), "pool-booting machine 1 (i) of pool p is starting");

  move(slow, store::MachineState::destroyed);
  EXPECT_THAT(boot().claim(), ElementsAre(first));
  EXPECT_EQ(why(task), "pool-full pool p is at its maximum of 1 machine");

  reconciler.reset();
  EXPECT_THAT(why(task), HasSubstr("pool-not-running! "));
  EXPECT_THAT(store::explain_task(store, first).obstacle().value().detail,
              HasSubstr("'jq pool run'"));
}

TEST_F(PoolsTest, PruningKeepsWhatPoolsHaveDone) {
  make_pool();
  store::prune_tasks(store, {}, {});
  EXPECT_THAT(texts("SELECT kind AS v FROM events"), ElementsAre("pool-added"));
}

}  // namespace
}  // namespace jobq::provisioners
