#include <cmath>

#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class ExchangeTest : public QueueTest {
 protected:
  /// Lets time pass with `observer` making its usual heartbeats.
  void watch(PaperWorker& observer, Millis time) {
    observer.exchange();
    for (; time > 0s; time -= 5s) {
      clock.advance(5s);
      observer.exchange();
    }
  }

  PaperWorker worker{store};
};

TEST_F(ExchangeTest, AStartCarriesWhatTheTaskNeeds) {
  add({.program = {.command = {"echo", "a b"}}, .env = {{"MODE", "fast"}}});

  const protocol::Start start = worker.exchange().starts.at(0);

  EXPECT_THAT(start.program.command, ElementsAre("echo", "a b"));
  EXPECT_EQ(start.cwd, "/home/project");
  EXPECT_EQ(start.environment, origin.environment);
  EXPECT_EQ(start.extra_environment, (Environment{{"MODE", "fast"}}));
}

TEST_F(ExchangeTest, TwoWorkersNeverGetTheSameTask) {
  PaperWorker other(store, {.cpus = 5});
  add_all({{}, {}, {}});

  EXPECT_THAT(worker.claim(), ElementsAre(1));
  EXPECT_THAT(other.claim(), ElementsAre(2, 3));
  EXPECT_THAT(worker.claim(), IsEmpty());
}

TEST_F(ExchangeTest, AStartWhoseReplyWasLostIsSentAgain) {
  add();
  worker.queue.exchange(worker.next_request());

  EXPECT_THAT(worker.claim(), ElementsAre(1));
  EXPECT_EQ(field(1, "attempts"), "1");
}

TEST_F(ExchangeTest, AStartThatNeverArrivedIsNotSentAgainAfterACancel) {
  add();
  worker.queue.exchange(worker.next_request());
  cancel_tasks(store, {.ids = {1}});

  EXPECT_THAT(worker.claim(), IsEmpty());
  EXPECT_EQ(state(1), "cancelled");
}

TEST_F(ExchangeTest, EventsSentTwiceAreRecordedOnce) {
  add();
  worker.claim();
  worker.emit(1, protocol::MetricsEvent{.metrics = {{"loss", 3}}});
  const protocol::Request request = worker.next_request();
  worker.queue.exchange(request);
  worker.queue.exchange(request);
  worker.emit(1, protocol::MetricsEvent{.metrics = {{"loss", 2}}});
  worker.exchange();

  EXPECT_THAT(texts("SELECT value AS v FROM metrics"), ElementsAre("3.0", "2.0"));
}

TEST_F(ExchangeTest, AnOvertakenRequestIsRefused) {
  const protocol::Request late = worker.next_request();
  worker.exchange();
  add();

  EXPECT_TRUE(worker.queue.exchange(late).refused);
  EXPECT_EQ(state(1), "ready");
}

TEST_F(ExchangeTest, AWorkerCannotReportOnAnothersRun) {
  add();
  worker.claim();
  PaperWorker other(store);
  other.held[1] = worker.held.at(1);

  other.finish(1);

  EXPECT_EQ(state(1), "running");
}

TEST_F(ExchangeTest, AStalledWorkerCannotFinishATaskThatHasMovedOn) {
  add();
  worker.claim();
  PaperWorker other(store);
  watch(other, 55s);
  ASSERT_THAT(other.held, IsEmpty());
  watch(other, 5s);
  ASSERT_EQ(other.held.at(1).id.attempt, 2);

  const fs::path stray = checkpoint(worker, 1);
  worker.emit(1, protocol::ResultEvent{R"({"from":"stale"})"});
  worker.finish(1, Outcome::failed);
  other.emit(1, protocol::ResultEvent{R"({"from":"current"})"});
  other.finish(1);

  EXPECT_THAT(outcomes(1), ElementsAre("lost", "succeeded"));
  EXPECT_EQ(field(1, "result"), R"({"from":"current"})");
  EXPECT_THAT(texts("SELECT path AS v FROM checkpoints"), IsEmpty());
  EXPECT_FALSE(fs::exists(stray));
}

TEST_F(ExchangeTest, AStaleRunIsKilledBeforeItsRoomIsGivenAway) {
  add();
  worker.claim();
  PaperWorker other(store);
  watch(other, 60s);
  add();

  const protocol::Reply reply = worker.exchange();

  EXPECT_TRUE(reply.stops.at(0).stale);
  EXPECT_THAT(reply.starts, IsEmpty());
  EXPECT_THAT(worker.finish(1, Outcome::lost), ElementsAre(2));
}

TEST_F(ExchangeTest, AWorkerThatReturnsKeepsATaskThatNoOneTouched) {
  add();
  worker.claim();
  PaperWorker elsewhere(store, {.pool = "other"});
  watch(elsewhere, 60s);
  ASSERT_EQ(state(1), "ready");

  EXPECT_THAT(worker.exchange().stops, IsEmpty());
  worker.finish(1);

  EXPECT_THAT(outcomes(1), ElementsAre("succeeded"));
}

TEST_F(ExchangeTest, AWorkerThatReturnsLosesATaskThatWasEdited) {
  add();
  worker.claim();
  PaperWorker elsewhere(store, {.pool = "other"});
  watch(elsewhere, 60s);
  edit_tasks(store, {}, [](TaskId, TaskSettings& task) { task.program.command = {"false"}; });

  EXPECT_TRUE(worker.exchange().stops.at(0).stale);
}

TEST_F(ExchangeTest, SleepAndClockJumpsRequeueNothing) {
  add();
  worker.claim();
  PaperWorker other(store);
  watch(other, 50s);

  clock.advance(8h);
  watch(other, 50s);
  clock.jump(24h);
  watch(other, 5s);

  EXPECT_EQ(field(1, "attempts"), "1");
  EXPECT_EQ(state(1), "running");
}

TEST_F(ExchangeTest, FailuresUseRetriesAfterABackoffAndMachinesDoNot) {
  add({.policy = {.retries = 1, .backoff = 4s}});
  worker.claim();
  EXPECT_THAT(worker.finish(1, Outcome::stopped), ElementsAre(1));
  EXPECT_THAT(worker.finish(1, Outcome::lost), ElementsAre(1));

  worker.end(1, Outcome::failed);
  const protocol::Reply reply = worker.exchange();
  EXPECT_THAT(reply.starts, IsEmpty());
  EXPECT_FALSE(reply.idle);
  EXPECT_GE(reply.call_again_in, 4s);
  clock.advance(reply.call_again_in);
  EXPECT_THAT(worker.claim(), ElementsAre(1));
  worker.finish(1, Outcome::timeout);

  EXPECT_EQ(state(1), "failed");
  EXPECT_THAT(texts("SELECT detail AS v FROM events WHERE kind = 'requeued'"),
              ElementsAre(HasSubstr("no retry used"), HasSubstr("no retry used"),
                          HasSubstr("attempt 3 failed: exit code 1; retry 1 of 1 in")));
}

TEST_F(ExchangeTest, FiveLossesInARowFailATaskUnlessItCheckpoints) {
  add();
  worker.claim();
  for (int loss = 0; loss < 4; ++loss) {
    worker.finish(1, Outcome::lost);
  }
  checkpoint(worker, 1);
  for (int loss = 0; loss < 4; ++loss) {
    worker.finish(1, Outcome::lost);
  }
  ASSERT_EQ(state(1), "running");

  worker.finish(1, Outcome::lost);

  EXPECT_EQ(state(1), "failed");
  EXPECT_THAT(field(1, "error"), HasSubstr("lost 5 times in a row"));
}

TEST_F(ExchangeTest, AResumedTaskShowsEachStepOnce) {
  add();
  worker.claim();
  worker.emit(1, protocol::MetricsEvent{.step = 1, .metrics = {{"loss", 9}}});
  worker.emit(1, protocol::MetricsEvent{.step = 2, .metrics = {{"loss", 8}}});
  worker.finish(1, Outcome::lost);
  worker.emit(1, protocol::MetricsEvent{.step = 2, .metrics = {{"loss", NAN}}});
  worker.emit(1, protocol::MetricsEvent{.step = 3, .metrics = {{"loss", INFINITY}}});
  worker.emit(1,
              protocol::CheckpointEvent{.path = "c", .step = 3, .metrics = {{"loss", INFINITY}}});
  worker.exchange();

  EXPECT_THAT(texts("SELECT step || ' ' || attempt || ' ' || (value > 1e308) AS v FROM metrics"),
              ElementsAre("1 1 0", "2 2 1", "3 2 1"));
  EXPECT_THAT(texts("SELECT value AS v FROM metrics WHERE step = 2"), ElementsAre("NaN"));
  EXPECT_THAT(texts("SELECT metrics AS v FROM checkpoints"), ElementsAre(R"({"loss":"Infinity"})"));
}

TEST_F(ExchangeTest, ResultsMergeAndKeepTheirNumbersAsWritten) {
  add();
  worker.claim();
  worker.emit(1, protocol::ResultEvent{R"({"lr":1e-3,"loss":2})"});
  worker.exchange();
  worker.emit(1, protocol::ResultEvent{R"({"loss":0.50})"});
  worker.finish(1);

  EXPECT_EQ(field(1, "result"), R"({"lr":1e-3,"loss":0.50})");
}

TEST_F(ExchangeTest, RetentionSparesTheFilesOfACheckpointThatARunWasGiven) {
  add({.retention = {.keep = 1}});
  worker.claim();
  const fs::path given = checkpoint(worker, 1);
  worker.end(1, Outcome::stopped);
  ASSERT_EQ(store.storage().resolve(worker.exchange().starts.at(0).checkpoint), given);

  const fs::path passing = checkpoint(worker, 1);
  const fs::path latest = checkpoint(worker, 1);
  worker.exchange();
  EXPECT_TRUE(fs::exists(given));
  EXPECT_FALSE(fs::exists(passing));
  EXPECT_THAT(texts("SELECT path AS v FROM checkpoints"), ElementsAre(latest.string()));

  worker.finish(1);
  EXPECT_FALSE(fs::exists(given));
  EXPECT_TRUE(fs::exists(latest));
}

TEST_F(ExchangeTest, HigherPriorityGoesFirstAcrossClasses) {
  add_all({{}, {.priority = 5, .needs = {.memory = 1}}, {.priority = 9}, {.priority = -1}});
  PaperWorker large(store, {.cpus = 4, .memory = 100});

  EXPECT_THAT(large.claim(), ElementsAre(3, 2, 1, 4));
}

TEST_F(ExchangeTest, AGroupsLimitHoldsAcrossWorkersAndBlocksNoOneElse) {
  add_all({{.group = "g"}, {.group = "g"}, {.group = "g", .limit = 2}, {.group = "g"}, {}});
  PaperWorker large(store, {.cpus = 9});

  EXPECT_THAT(worker.claim(), ElementsAre(1));
  EXPECT_THAT(large.claim(), ElementsAre(2, 5));
  EXPECT_THAT(large.finish(2), ElementsAre(3));
}

TEST_F(ExchangeTest, OnlyOneWorkerKeepsRoomForALargeTask) {
  PaperWorker first(store, {.cpus = 2});
  PaperWorker second(store, {.cpus = 2});
  add();
  first.claim();
  add();
  second.claim();
  add_all({{.needs = {.cpus = 2}}, {}});

  EXPECT_THAT(first.claim(), IsEmpty());
  EXPECT_THAT(second.claim(), ElementsAre(4));
  EXPECT_THAT(first.finish(1), ElementsAre(3));
}

TEST_F(ExchangeTest, AWorkerIsIdleUnlessSomethingIsOnItsWayToIt) {
  const TaskId huge = add({.needs = {.cpus = 64}});
  add_all({{.dependencies = {after(huge)}}, {.hold = true}});
  EXPECT_TRUE(worker.exchange().idle);

  PaperWorker giant(store, {.cpus = 64});
  EXPECT_FALSE(worker.exchange().idle);
  giant.claim();
  EXPECT_FALSE(worker.exchange().idle);

  cancel_tasks(store, {.ids = {2}});
  EXPECT_TRUE(worker.exchange().idle);
}

TEST_F(ExchangeTest, ADrainingOrPausedWorkerTakesNothing) {
  add();
  protocol::Request paused = worker.next_request();
  paused.paused = "the disk is full";
  EXPECT_THAT(worker.queue.exchange(paused).starts, IsEmpty());

  set_draining(store, {worker.id}, true);
  EXPECT_TRUE(worker.exchange().draining);
  EXPECT_EQ(state(1), "ready");

  set_draining(store, {worker.id}, false);
  EXPECT_THAT(worker.claim(), ElementsAre(1));
}

TEST_F(ExchangeTest, AWorkerThatReturnsIsStillDraining) {
  set_draining(store, {worker.id}, true);
  PaperWorker other(store);
  watch(other, 60s);

  EXPECT_TRUE(worker.exchange().draining);
}

TEST_F(ExchangeTest, ARunThatWasRefusedOnItsReturnIsNotTakenBackLater) {
  add({.group = "g", .limit = 1});
  worker.claim();
  add({.group = "g", .needs = {.pool = "other"}});
  PaperWorker elsewhere(store, {.pool = "other"});
  watch(elsewhere, 60s);
  worker.emit(1, protocol::ResultEvent{R"({"dropped":true})"});
  ASSERT_TRUE(worker.exchange().stops.at(0).stale);
  elsewhere.finish(2);

  worker.finish(1);

  EXPECT_THAT(outcomes(1), ElementsAre("lost", ""));
}

TEST_F(ExchangeTest, WorkThatASilentWorkerFinishedBeforeItDiedCanBeDelivered) {
  add();
  worker.claim();
  PaperWorker other(store, {.pool = "other"});
  watch(other, 60s);

  const RunId run = other.queue.exchange({.worker = worker.id}).starts.at(0).id;
  other.queue.exchange(
      {.worker = worker.id,
       .runs = {{.id = run, .end = protocol::RunEnd{.outcome = Outcome::succeeded}}}});

  EXPECT_THAT(outcomes(1), ElementsAre("succeeded"));
}

TEST_F(ExchangeTest, ALargeTaskIsNotTiedToAWorkerWithAnEndlessTask) {
  PaperWorker stuck(store, {.cpus = 2});
  PaperWorker brisk(store, {.cpus = 2});
  add();
  stuck.claim();
  add();
  brisk.claim();
  add_all({{.needs = {.cpus = 2}}, {}, {}, {}});
  stuck.claim();
  clock.advance(1s);
  ASSERT_THAT(brisk.claim(), ElementsAre(4));

  EXPECT_THAT(brisk.finish(2), IsEmpty());
  EXPECT_THAT(brisk.finish(4), ElementsAre(3));
}

}  // namespace
}  // namespace jobq::store
