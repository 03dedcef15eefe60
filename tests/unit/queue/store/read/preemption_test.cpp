// Urgent tasks, and stopping by hand, with what `jq why` says of each.

#include <format>
#include <list>

#include "queue/store/read/explain.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

using testing::Contains;
using testing::StartsWith;

Needs one_gpu() {
  return {.gpu_millis = 1000};
}

TaskSpec yielding(Needs needs = {}, int priority = 0) {
  return {.priority = priority, .needs = std::move(needs), .policy = {.is_preemptible = true}};
}

TaskSpec urgent(Needs needs = {}, int priority = 10) {
  return {.priority = priority, .needs = std::move(needs), .policy = {.preempts = true}};
}

TaskSpec limited(TaskSpec spec, int limit) {
  spec.group = "limited";
  spec.limit = limit;
  return spec;
}

class Preemption : public QueueTest {
 protected:
  PaperWorker& join(int cpus = 1, int gpus = 0, Labels labels = {}) {
    Capacity capacity{.cpus = cpus, .labels = std::move(labels)};
    for (int index = 0; index < gpus; ++index) {
      capacity.gpus.push_back({.id = std::format("{}-{}", workers.size(), index)});
    }
    PaperWorker& worker = workers.emplace_back(store, std::move(capacity));
    store.database().run("UPDATE jq_worker SET address = '10.0.0.' || id");
    worker.exchange();
    return worker;
  }

  /// All exchange a few times. Of the tasks that are told to stop, only `obeying` do.
  void settle(const std::set<TaskId>& obeying = {}) {
    for (int round = 0; round < 4; ++round) {
      for (PaperWorker& worker : workers) {
        for (const protocol::Stop& stop : worker.exchange().stops) {
          if (obeying.contains(stop.id.task)) {
            (worker.ranks.contains(stop.id) ? worker.ranks[stop.id] : worker.held[stop.id.task])
                .end = {.outcome = stop.requeues ? Outcome::stopped : Outcome::cancelled};
          }
        }
      }
    }
  }

  void start(const std::vector<TaskSpec>& specs) {
    add_all(specs);
    settle();
  }

  /// Each time that one was asked to give way.
  std::vector<TaskId> victims() {
    return store.database().integers(
        "SELECT task FROM events WHERE kind = 'preempted' ORDER BY task");
  }

  std::vector<TaskId> running() {
    return store.database().integers("SELECT id FROM tasks WHERE state = 'running' ORDER BY id");
  }

  std::vector<std::string> why(TaskId task) {
    std::vector<std::string> lines;
    for (const Reason& reason : explain_task(store, task).reasons) {
      lines.push_back(reason.kind + ": " + reason.detail);
    }
    return lines;
  }

  std::list<PaperWorker> workers;
};

TEST_F(Preemption, TheVictimUsesNoRetryAndResumesAfterTheUrgentTask) {
  PaperWorker& worker = join();
  start({{}});
  const fs::path saved = checkpoint(worker, 1);
  start({urgent()});
  EXPECT_THAT(why(2), Contains("preempting: it starts once task 1 has stopped"));
  EXPECT_THAT(why(1), Contains(StartsWith("requeueing: it gave way to task 2, and goes back")));

  settle({1});
  EXPECT_THAT(running(), ElementsAre(2));
  EXPECT_THAT(why(1), Contains("requeued: attempt 1 used no retry: it gave way to task 2"));

  worker.end(2, Outcome::succeeded);
  EXPECT_EQ(store.storage().resolve(worker.exchange().starts.at(0).checkpoint), saved);
}

TEST_F(Preemption, SparesEqualPriorityAndNeedsTheOption) {
  join();
  start({yielding()});
  start({urgent({}, 0)});
  EXPECT_THAT(why(2), Contains(HasSubstr("no task in its way has a priority below its 0")));
  start({{.priority = 10}});
  EXPECT_THAT(victims(), IsEmpty());
}

TEST_F(Preemption, AnInheritedCheckpointDoesNotShowThatATaskSaves) {
  PaperWorker& worker = join();
  start({{}});
  checkpoint(worker, 1);
  worker.finish(1);
  start({{.from_checkpoint = 1}});
  start({urgent()});
  EXPECT_THAT(victims(), IsEmpty());
  EXPECT_THAT(why(3),
              Contains(HasSubstr("task 2 is spared since it has no checkpoint of its own")));
}

TEST_F(Preemption, AnOldCheckpointWaitsForTheNext) {
  PaperWorker& worker = join();
  start({{}});
  checkpoint(worker, 1);
  settle();
  clock.advance(16min);
  start({urgent()});
  EXPECT_THAT(victims(), IsEmpty());
  EXPECT_THAT(why(2),
              Contains(HasSubstr("until its next checkpoint, since it has not saved for 16m")));

  checkpoint(worker, 1);
  settle();
  EXPECT_THAT(victims(), ElementsAre(1));
}

TEST_F(Preemption, ATaskThatHasJustResumedHasNothingToLose) {
  PaperWorker& worker = join();
  start({{}});
  checkpoint(worker, 1);
  settle();
  clock.advance(5h);
  worker.finish(1, Outcome::stopped);
  start({urgent()});
  EXPECT_THAT(victims(), ElementsAre(1));
}

TEST_F(Preemption, TakesTheLowestPriorityOnAnyWorkerAndOnlyOnce) {
  join();
  start({yielding({}, 5)});
  join();
  start({yielding({}, 1)});
  join();
  start({yielding({}, 3)});
  start({urgent()});
  EXPECT_THAT(victims(), ElementsAre(2));
}

TEST_F(Preemption, TakesNothingWhileAnotherWorkerHasRoomOrSoonWill) {
  join();
  start({yielding()});
  join();
  start({urgent()});
  EXPECT_THAT(running(), ElementsAre(1, 2));

  cancel_tasks(store, {.ids = {2}});
  start({urgent()});
  settle({2});
  EXPECT_THAT(running(), ElementsAre(1, 3));
  EXPECT_THAT(victims(), IsEmpty());
}

TEST_F(Preemption, TakesOnlyWhatFreesTheResourceThatItLacks) {
  join(8, 3);
  start({yielding({}, -5), yielding({.gpu_millis = 2000}), yielding(one_gpu())});
  start({urgent(one_gpu())});
  EXPECT_THAT(victims(), ElementsAre(3));
}

TEST_F(Preemption, EmptiesOneSharedGpuAndNotHalfOfTwo) {
  join(8, 2);
  const Needs half{.gpu_millis = 500};
  start({{.needs = half}, yielding(half), yielding(half), yielding(half)});
  start({urgent(one_gpu())});
  EXPECT_THAT(victims(), ElementsAre(3, 4));
}

TEST_F(Preemption, TakesNothingUnlessThatIsEnough) {
  join(2);
  start({{}, yielding()});
  start({urgent({.cpus = 2})});
  start({urgent({.cpus = 3})});
  EXPECT_THAT(victims(), IsEmpty());
}

TEST_F(Preemption, TakesNothingThatWouldGoToATaskAheadOfIt) {
  join(2);
  start({yielding(), yielding()});
  start({{.priority = 20, .needs = {.cpus = 2}}, urgent()});
  EXPECT_THAT(victims(), IsEmpty());
  EXPECT_THAT(why(4), Contains(HasSubstr("task 3 is ahead of it in line")));
}

TEST_F(Preemption, SeveralMakeRoomAtOnceAndNoVictimSlipsBackIn) {
  join(5);
  start({yielding({}, 1), yielding(), yielding(), yielding(), yielding()});
  start({urgent({.cpus = 2}), urgent({.cpus = 2})});
  EXPECT_THAT(victims(), ElementsAre(2, 3, 4, 5));

  settle({2, 3, 4});
  EXPECT_THAT(running(), ElementsAre(1, 5, 6));
  settle({5});
  EXPECT_THAT(running(), ElementsAre(1, 6, 7));
  EXPECT_THAT(victims(), ElementsAre(2, 3, 4, 5));
}

TEST_F(Preemption, TheWorkerAsksOtherUsersToLeaveTheVictimsGpus) {
  PaperWorker& worker = join(4, 3);
  start({yielding(one_gpu()), yielding(one_gpu()), {.needs = one_gpu()}});
  start({urgent({.gpu_millis = 2000})});
  settle({1});
  EXPECT_THAT(worker.exchange().suitable_gpus, ElementsAre("0-0", "0-1"));
  EXPECT_EQ(worker.exchange().gpus_wanted, 0);
  settle({2});
  EXPECT_TRUE(worker.exchange().suitable_gpus.empty());
}

TEST_F(Preemption, TasksThatNeedOtherRoomGoOnStarting) {
  join(4, 1);
  start({yielding(one_gpu())});
  start({urgent(one_gpu()), {}});
  EXPECT_THAT(running(), ElementsAre(1, 3));
}

TEST_F(Preemption, RanksMakeRoomOnSeveralWorkersAndKeepIt) {
  join();
  join();
  join();
  start({yielding(), yielding(), {}});
  start({urgent({.ranks = 2}), yielding()});
  EXPECT_THAT(victims(), ElementsAre(1, 2));

  settle({1});
  EXPECT_THAT(running(), ElementsAre(2, 3));
  settle({2});
  EXPECT_THAT(running(), ElementsAre(3, 4));
}

TEST_F(Preemption, AVictimWithRanksLeavesAllItsWorkers) {
  join();
  join();
  start({yielding({.ranks = 2})});
  start({urgent()});
  settle({1});
  EXPECT_THAT(running(), ElementsAre(2));
  EXPECT_THAT(outcomes(1), ElementsAre("stopped", "stopped"));
  EXPECT_EQ(field(1, "error"), "it gave way to task 2");
}

TEST_F(Preemption, AGroupsLimitIsLiftedOnlyByOneOfTheGroup) {
  join(2);
  start({limited({}, 1), yielding()});
  start({limited(urgent(), 1)});
  EXPECT_THAT(victims(), IsEmpty());

  edit_tasks(store, {.ids = {1}},
             [](TaskId, TaskSettings& task) { task.policy.is_preemptible = true; });
  settle({1});
  EXPECT_THAT(victims(), ElementsAre(1));
  EXPECT_THAT(running(), ElementsAre(2, 3));
}

TEST_F(Preemption, TheSlotInAGroupIsKeptForAnotherWorker) {
  join();
  start({limited(yielding(), 1)});
  join(1, 0, {{"site", "far"}});
  start({limited(urgent({.labels = {{"site", "far"}}}), 1)});
  settle({1});
  EXPECT_THAT(running(), ElementsAre(2));
  EXPECT_THAT(outcomes(1), ElementsAre("stopped"));
}

TEST_F(Preemption, ADrainingWorkerMakesNoRoom) {
  const PaperWorker& worker = join();
  start({yielding()});
  set_draining(store, {worker.id}, true);
  start({urgent()});
  EXPECT_THAT(victims(), IsEmpty());
}

TEST_F(Preemption, AVictimThatFinishesMeanwhileHasSucceeded) {
  PaperWorker& worker = join();
  start({yielding()});
  start({urgent()});
  EXPECT_THAT(worker.finish(1), ElementsAre(2));
  EXPECT_EQ(state(1), "succeeded");
}

TEST_F(Preemption, ARequeuedTaskThatItsWorkerNeverGotIsNotCancelled) {
  PaperWorker& worker = join();
  start({{}});
  worker.held.clear();
  requeue_tasks(store, {.ids = {1}});
  EXPECT_THAT(worker.claim(), ElementsAre(1));
  EXPECT_THAT(outcomes(1), ElementsAre("stopped", ""));
}

TEST_F(Preemption, AHoldOfManySparesTheRunningTasksThatWouldLoseTheirProgress) {
  PaperWorker& worker = join(2);
  start({{}, {}, {}});
  checkpoint(worker, 2);
  settle();
  EXPECT_THAT(hold_tasks(store, {}).changed, ElementsAre(2, 3));
  EXPECT_THAT(why(2), Contains(HasSubstr("stays held once it has saved and stopped")));
  settle({2});
  EXPECT_EQ(state(2), "held");

  EXPECT_THAT(hold_tasks(store, {.ids = {1}}).changed, ElementsAre(1));
  EXPECT_THAT(release_tasks(store, {.ids = {1}}).changed, ElementsAre(1));
  settle({1});
  EXPECT_THAT(outcomes(1), ElementsAre("stopped", ""));
}

TEST_F(Preemption, AStoppedTaskLetsOnlyThoseRunThatTakeAnyEnd) {
  join();
  add();
  start({{.dependencies = {after(1)}},
         {.dependencies = {after(1, DependencyKind::after_any)}},
         {.dependencies = {after(1, DependencyKind::after_failure)}}});
  stop_tasks(store, {.ids = {1}});
  EXPECT_THAT(why(1), Contains(StartsWith("stopping: it is being stopped early")));
  EXPECT_EQ(requeue_tasks(store, {.ids = {1}}).untouched.at(0).reason, "it is being stopped");
  settle({1});
  EXPECT_THAT(texts("SELECT state || unneeded AS v FROM tasks"),
              ElementsAre("skipped1", "skipped1", "running0", "skipped1"));

  EXPECT_THAT(retry_tasks(store, {.ids = {1}}, {}).changed, ElementsAre(1, 2, 4));
}

TEST_F(Preemption, AStoppedTaskDoesNotComeBackWithItsDependency) {
  PaperWorker& worker = join();
  start({{.dependencies = {after(add())}}});
  stop_tasks(store, {.ids = {2}});
  worker.finish(1, Outcome::failed);
  EXPECT_THAT(retry_tasks(store, {.ids = {1}}, {}).changed, ElementsAre(1));
}

}  // namespace
}  // namespace jobq::store
