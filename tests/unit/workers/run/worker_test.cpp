#include <stdexcept>

#include "base/processes.hpp"
#include "tests/support/queue_fixture.hpp"
#include "tests/support/worker_rig.hpp"

namespace jobq::workers {
namespace {

class WorkerTest : public QueueTest {
 protected:
  enum class Loss : std::uint8_t { none, requests, replies };

  WorkerTest() {
    keepers.before_start = [this](const RunId&) {
      if (!can_fork) {
        throw std::runtime_error("cannot fork");
      }
      ++starts;
    };
  }

  protocol::Reply carry(const protocol::Request& request) {
    protocol::Reply reply =
        loss == Loss::requests ? protocol::Reply() : connection.exchange(request);
    if (loss != Loss::none) {
      throw std::runtime_error("the line is down");
    }
    return reply;
  }

  void start(const WorkerOptions& options = {}) {
    rig.start(options);
    loop.run();
  }

  void end(const RunId& run, const Exit& exit) {
    keepers.end(run, exit);
    loop.pass(1s);
  }

  void signal() {
    loop.signal();
    loop.run();
  }

  const RunId first{.task = 1, .attempt = 1};
  Loss loss = Loss::none;
  bool can_fork = true;
  int starts = 0;
  store::Exchange connection{store};
  WorkerRig rig{store,
                clock,
                {.id = connection.join({.name = "real", .capacity = {.cpus = 2}}),
                 .spools = store.paths().spools(),
                 .line = [this](const protocol::Request& request) { return carry(request); }}};
  ManualLoop& loop = rig.loop;
  FakeKeepers& keepers = rig.keepers;
};

TEST_F(WorkerTest, RunsAsManyAsFitAndLeavesWhenIdle) {
  add_all({{}, {}, {}});
  start({.until_idle = true});
  EXPECT_EQ(keepers.running.size(), 2);

  for (const TaskId task : {1, 2, 3}) {
    EXPECT_FALSE(loop.has_stopped());
    end({.task = task, .attempt = 1}, {.code = 0});
  }

  EXPECT_THAT(texts("SELECT DISTINCT state AS v FROM tasks"), ElementsAre("succeeded"));
  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, LostRepliesRepeatNoStartAndNoEvent) {
  add();
  loss = Loss::replies;
  start();
  loop.pass(1s);
  loss = Loss::none;
  loop.pass(1s);

  loss = Loss::replies;
  keepers.emit(first, R"({"metrics": {"loss": 1}, "step": 1})");
  loop.pass(1s);
  end(first, {.code = 0});
  loss = Loss::none;
  loop.pass(1s);

  EXPECT_EQ(starts, 1);
  EXPECT_THAT(texts("SELECT name AS v FROM metrics"), ElementsAre("loss"));
  EXPECT_THAT(outcomes(1), ElementsAre("succeeded"));
}

TEST_F(WorkerTest, ASignalGivesTasksTheirGraceAndASecondOneKillsThem) {
  add();
  start();

  signal();
  signal();  // As `timeout` sends it, at once.
  EXPECT_FALSE(keepers.stops.at(first).at_once);
  loop.pass(1s);
  signal();
  EXPECT_TRUE(keepers.stops.at(first).at_once);

  end(first, {.signal = 9, .intervention = Outcome::stopped});
  EXPECT_THAT(outcomes(1), ElementsAre("stopped"));
  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, AStoppedWorkerWaitsForASilentQueueOnlyUntilAfterTheGrace) {
  add({.policy = {.grace = 60s}});
  start();
  loss = Loss::requests;
  signal();
  end(first, {.code = 143, .intervention = Outcome::stopped});

  loop.pass(75s);
  EXPECT_FALSE(loop.has_stopped());
  loop.pass(10s);
  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, AFarewellWhoseReplyIsLostStandsAlthoughARecoveryBegins) {
  const WorkerId dead =
      connection.join({.process = {.machine = own_identity().machine, .boot_id = "earlier"}});
  // As its keepers would hold it, so that each tick tries to recover it again.
  const Spool held = Spool::create(rig.site.spools, dead);
  start();
  loop.pass(250ms);
  loss = Loss::replies;
  signal();

  loss = Loss::none;
  loop.pass(1s);

  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, AfterItCouldNotStartATaskItTakesNoneForAWhile) {
  add();
  can_fork = false;
  start();
  can_fork = true;

  loop.pass(29s);
  EXPECT_THAT(outcomes(1), ElementsAre("lost"));
  loop.pass(2s);
  EXPECT_EQ(starts, 1);
}

TEST_F(WorkerTest, ARunThatWasGivenToAnotherIsKilledAtOnce) {
  add();
  start();
  loss = Loss::requests;
  PaperWorker other(store);
  while (other.claim().empty()) {
    loop.pass(5s);
  }

  loss = Loss::none;
  loop.pass(1s);

  EXPECT_TRUE(keepers.stops.at(first).at_once);
  end(first, {.code = 0});
  EXPECT_THAT(outcomes(1), ElementsAre("lost", ""));
}

TEST_F(WorkerTest, RanksStartTogetherAndOneFailureStopsTheOther) {
  add({.needs = {.ranks = 2}});
  start();
  const RunId second{.task = 1, .attempt = 1, .rank = 1};
  EXPECT_EQ(keepers.running.at(second).environment.at("WORLD_SIZE"), "2");

  end(first, {.code = 1, .stderr_end = "no data\n"});
  EXPECT_FALSE(keepers.stops.at(second).at_once);
  end(second, {.signal = 15, .intervention = Outcome::cancelled});

  EXPECT_EQ(field(1, "error"), "rank 0: exit code 1: no data");
}

TEST_F(WorkerTest, ASkippedTasksLastLineIsTheReasonWhateverItHolds) {
  add({.skip_code = 77});
  start();

  end(first, {.code = 77, .stderr_end = "looking\nnothing new: 0 rows\n"});

  EXPECT_EQ(field(1, "state || ' ' || error"), "skipped nothing new: 0 rows");
}

TEST_F(WorkerTest, OneWhoseSpoolIsPurgedLetsItsTasksEndAndAsksForASuccessor) {
  add();
  start();
  fs::remove(rig.workplace.spool.no_inputs());
  loop.pass(10s);
  EXPECT_THAT(keepers.stops, IsEmpty());

  end(first, {.code = 0});

  EXPECT_EQ(state(1), "succeeded");
  EXPECT_TRUE(loop.has_stopped());
  EXPECT_TRUE(rig.worker->wants_a_successor());
}

}  // namespace
}  // namespace jobq::workers
