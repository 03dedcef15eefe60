// A parent that is woken by each piece of news of its children.

#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class WakingTest : public QueueTest {
 protected:
  WakingTest() { worker.claim(); }

  /// Ends the parent's attempt, and returns what starts then.
  std::vector<TaskId> decide(std::size_t children, Supervision asked = {},
                             Outcome outcome = Outcome::spawned) {
    if (outcome == Outcome::spawned) {
      asked.wake = {.metric = "loss", .steps = {2, 6}};
    }
    worker.end(parent, outcome, std::vector(children, runnable()));
    worker.held.at(parent).end->supervision = std::move(asked);
    return worker.claim();
  }

  std::vector<protocol::Start> report(TaskId child, std::optional<std::int64_t> step, double loss) {
    worker.emit(child, protocol::MetricsEvent{.step = step, .metrics = {{"loss", loss}}});
    return worker.exchange().starts;
  }

  static std::vector<double> milestones(const Input& child) {
    std::vector<double> values;
    for (const Milestone& reached : child.progress.value_or(ChildProgress()).milestones) {
      values.push_back(reached.value);
    }
    return values;
  }

  TaskId parent = add({.priority = 5, .needs = {.cpus = 0}});
  PaperWorker worker{store, {.cpus = 2}};
};

TEST_F(WakingTest, TheEndOfOneChildWakesItOnAFullWorker) {
  EXPECT_THAT(decide(3), ElementsAre(2, 3));

  EXPECT_THAT(worker.finish(2), ElementsAre(parent, 4));
  EXPECT_THAT(decide(0), IsEmpty());
  EXPECT_EQ(state(parent), "waiting");
  EXPECT_THAT(outcomes(parent), ElementsAre("spawned"));
}

TEST_F(WakingTest, OnlyTheFirstPointAtOrAfterAStepWakesIt) {
  decide(1);
  EXPECT_THAT(report(2, 1, 0.9), IsEmpty());
  EXPECT_THAT(milestones(report(2, 3, 0.8).at(0).inputs.at(0)), ElementsAre(0.8));
  decide(0);
  EXPECT_THAT(report(2, 4, 0.7), IsEmpty());
  EXPECT_THAT(milestones(report(2, 6, 0.6).at(0).inputs.at(0)), ElementsAre(0.8, 0.6));
}

TEST_F(WakingTest, PointsWithoutAStepAreCounted) {
  decide(1);
  EXPECT_THAT(report(2, std::nullopt, 0.9), IsEmpty());
  EXPECT_THAT(milestones(report(2, std::nullopt, 0.8).at(0).inputs.at(0)), ElementsAre(0.8));
}

TEST_F(WakingTest, AChildsLastValueIsNotThatOfAnAbandonedAttempt) {
  decide(1);
  report(2, 1, 0.1);
  worker.finish(2, Outcome::lost);
  report(2, 0, 0.7);
  worker.end(2, Outcome::succeeded);

  const Input child = worker.exchange().starts.at(0).inputs.at(0);
  EXPECT_EQ(child.progress.value_or(ChildProgress()).last_value, 0.7);
}

TEST_F(WakingTest, NewsDuringAnAttemptIsNotMissed) {
  decide(2);
  worker.finish(2);
  worker.finish(3);

  EXPECT_THAT(decide(0, {}, Outcome::succeeded), ElementsAre(parent));
  decide(0, {}, Outcome::succeeded);
  EXPECT_EQ(state(parent), "succeeded");
}

TEST_F(WakingTest, AStoppedChildIsUnneededAndNoRetryRevivesIt) {
  worker.end(parent, Outcome::spawned,
             {runnable({.retry_with_parent = WithParent::unless_succeeded})});
  worker.held.at(parent).end->supervision.wake.emplace(Wake{.metric = "loss", .steps = {1}});
  worker.claim();
  report(2, 1, 0.9);
  decide(0, {.stops = {{.child = 2, .reason = "hopeless"}}});
  EXPECT_EQ(worker.exchange().stops.at(0).id.task, 2);

  worker.finish(2, Outcome::cancelled);
  EXPECT_EQ(field(2, "state || unneeded || error"), "skipped1hopeless");
  EXPECT_THAT(outcomes(2), ElementsAre("stopped"));
  worker.finish(parent, Outcome::failed);
  EXPECT_THAT(retry_tasks(store, {.ids = {parent}}, {}).changed, ElementsAre(parent));
}

TEST_F(WakingTest, ItCannotSteerAnotherTask) {
  const TaskId other = add({.hold = true});
  decide(1, {.stops = {{.child = other}}});

  EXPECT_THAT(field(parent, "error"), HasSubstr("task 2 is not its child"));
  EXPECT_EQ(state(other), "held");
  EXPECT_THAT(texts("SELECT id AS v FROM tasks WHERE parent"), IsEmpty());
}

TEST_F(WakingTest, ItFailsIfNothingCouldWakeIt) {
  decide(0);
  EXPECT_THAT(field(parent, "error"), HasSubstr("has no unfinished child"));
}

TEST_F(WakingTest, AStandInsCheckpointGoesToItsDependantsAndOthersAreDiscarded) {
  decide(2);
  const fs::path worse = checkpoint(worker, 2);
  const fs::path better = checkpoint(worker, 3);
  worker.end(2, Outcome::succeeded);
  worker.finish(3);
  const TaskId next = add({.dependencies = {after(parent)}, .from_checkpoint = parent});
  worker.end(parent, Outcome::succeeded);
  worker.held.at(parent).end->supervision = {.discards = {2}, .stand_in = 3};

  const protocol::Start start = worker.exchange().starts.at(0);
  EXPECT_EQ(start.id.task, next);
  EXPECT_EQ(store.storage().resolve(start.checkpoint), better);
  EXPECT_EQ(start.inputs.at(0).checkpoint, start.checkpoint);
  EXPECT_EQ(start.inputs.at(0).output, "outputs/3");
  EXPECT_FALSE(fs::exists(worse));
}

TEST_F(WakingTest, ATaskOfLowerPriorityDoesNotTakeTheRoomOfTheNextChild) {
  decide(2);
  const TaskId lowly = add();

  EXPECT_THAT(worker.finish(2), ElementsAre(parent));
  EXPECT_THAT(decide(1), ElementsAre(5));
  EXPECT_THAT(worker.finish(3), ElementsAre(parent));
  clock.advance(3s);
  EXPECT_THAT(worker.claim(), ElementsAre(lowly));
}

}  // namespace
}  // namespace jobq::store
