// What a parent that spawns round after round relies on: ephemeral children, and deadlines.

#include "queue/store/runs/starts.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class RoundsTest : public QueueTest {
 protected:
  RoundsTest() { worker.claim(); }

  /// Returns the tasks that start next.
  std::vector<TaskId> spawn(const std::vector<TaskSpec>& children) {
    worker.end(parent, Outcome::spawned, children);
    return worker.claim();
  }

  /// Spawns an ephemeral child that succeeds, so that the parent runs again.
  TaskId play_round() {
    const TaskId child = spawn({ephemeral}).at(0);
    fs::create_directories(output(child));
    checkpoint(worker, child);
    worker.finish(child);
    return child;
  }

  std::vector<TaskId> inputs() {
    std::vector<TaskId> ids;
    for (const Input& input : inputs_of(store.database(), parent)) {
      ids.push_back(input.id);
    }
    return ids;
  }

  fs::path output(TaskId task) { return store.storage().resolve(storage::Storage::output(task)); }

  TaskSpec ephemeral = runnable({.ephemeral = true});
  TaskId parent = add();
  PaperWorker worker{store, {.cpus = 4}};
};

TEST_F(RoundsTest, AnEphemeralChildGoesWhenItsParentNextSpawnsOrSucceeds) {
  const TaskId first = play_round();
  const fs::path saved = texts("SELECT path AS v FROM checkpoints").at(0);
  EXPECT_THAT(inputs(), ElementsAre(first));
  EXPECT_TRUE(fs::exists(output(first)) && fs::exists(saved));

  const TaskId second = play_round();
  EXPECT_THAT(inputs(), ElementsAre(second));
  EXPECT_FALSE(fs::exists(output(first)) || fs::exists(saved.parent_path()));
  EXPECT_TRUE(fs::exists(output(second)));

  worker.finish(parent);
  EXPECT_FALSE(fs::exists(output(second)));
  EXPECT_THAT(texts("SELECT path AS v FROM checkpoints"), IsEmpty());
  EXPECT_EQ(state(first), "succeeded");
  EXPECT_THAT(prune_tasks(store, {}, {}).changed, ElementsAre(parent, first, second));
}

TEST_F(RoundsTest, OtherChildrenStay) {
  const TaskId lasting = spawn({runnable()}).at(0);
  fs::create_directories(output(lasting));
  worker.finish(lasting);
  const TaskId child = play_round();
  EXPECT_THAT(inputs(), ElementsAre(lasting, child));
  EXPECT_TRUE(fs::exists(output(lasting)));
}

TEST_F(RoundsTest, AParentThatFailsFindsItsChildrenAgainUnlessItStartsAfresh) {
  const TaskId child = play_round();
  spawn({runnable({.dependencies = {after(99)}})});
  ASSERT_EQ(state(parent), "failed");
  retry_tasks(store, {}, {});
  EXPECT_THAT(inputs(), ElementsAre(child));
  EXPECT_TRUE(fs::exists(output(child)));

  worker.claim();
  worker.finish(parent, Outcome::failed);
  retry_tasks(store, {}, {.fresh = true});
  EXPECT_THAT(inputs(), IsEmpty());
  EXPECT_FALSE(fs::exists(output(child)));
}

TEST_F(RoundsTest, FilesStayWhileAnUnfinishedTaskNeedsThem) {
  const TaskId child = play_round();
  const TaskId reader = add({.from_checkpoint = child});
  worker.claim();
  const TaskId next = play_round();
  EXPECT_THAT(inputs(), ElementsAre(next));
  EXPECT_TRUE(fs::exists(output(child)));

  worker.finish(reader);
  play_round();
  EXPECT_FALSE(fs::exists(output(child)));
}

TEST_F(RoundsTest, ASpentChildIsNotRetried) {
  worker.finish(spawn({ephemeral}).at(0), Outcome::failed);
  worker.finish(parent);
  const Changes changes = retry_tasks(store, {.ids = {2}}, {});
  EXPECT_THAT(changes.untouched.at(0).reason, HasSubstr("its parent 1 has moved on"));
}

TEST_F(RoundsTest, AChildCancelledWithItsParentLeavesTheInputs) {
  const std::vector<TaskId> children = spawn({ephemeral, ephemeral});
  worker.finish(children[0]);
  cancel_tasks(store, {.ids = {parent}});
  EXPECT_THAT(inputs(), ElementsAre(children[0]));
}

TEST_F(RoundsTest, OnlyAChildCanBeEphemeral) {
  EXPECT_THAT(refused({ephemeral}), HasSubstr("only a child can be ephemeral"));
}

TEST_F(RoundsTest, ADeadlineEndsAChildThatNoWorkerTakes) {
  worker.end(parent, Outcome::spawned, {runnable({.deadline = 2s, .needs = {.pool = "absent"}})});
  const protocol::Reply reply = worker.exchange();
  EXPECT_FALSE(reply.idle);
  EXPECT_EQ(reply.call_again_in, 2s);

  clock.advance(2s);
  EXPECT_THAT(worker.claim(), ElementsAre(parent));
  EXPECT_THAT(texts("SELECT detail AS v FROM events WHERE task = 2"),
              ElementsAre("it missed its deadline of 2s"));
}

TEST_F(RoundsTest, ADeadlineStopsATaskThatRunsAndARetryStartsItAgain) {
  const TaskId late = add({.deadline = 2s});
  const TaskId punctual = add({.deadline = 2s});
  worker.claim();
  clock.advance(2s);
  worker.end(punctual, Outcome::succeeded);
  const protocol::Reply reply = worker.exchange();
  ASSERT_EQ(reply.stops.size(), 1);
  EXPECT_EQ(reply.stops[0].id.task, late);
  EXPECT_GT(reply.call_again_in, 0s);
  EXPECT_EQ(state(punctual), "succeeded");

  worker.finish(late, Outcome::cancelled);
  retry_tasks(store, {.ids = {late}}, {});
  clock.advance(1s);
  EXPECT_THAT(worker.claim(), ElementsAre(late));
  clock.advance(1s);
  EXPECT_EQ(worker.exchange().stops.size(), 1);
}

}  // namespace
}  // namespace jobq::store
