#include "queue/store/read/explain.hpp"

#include "tests/unit/queue/store/read/scene.hpp"

namespace jobq::store {
namespace {

using testing::Contains;
using testing::StartsWith;

const Capacity two_gpus{.cpus = 4, .gpus = {{"0", "NVIDIA A100"}, {"1", "NVIDIA A100"}}};

class Explain : public Scene {
 protected:
  std::vector<std::string> why(TaskId task) {
    std::vector<std::string> lines;
    for (const Reason& reason : explain_task(store, task).reasons) {
      lines.push_back(reason.kind + (reason.lasting ? "! " : ": ") + reason.detail);
    }
    return lines;
  }
};

TEST_F(Explain, AWorkerWhoseProcessIsGoneCountsForNothing) {
  const TaskId running = add();
  const TaskId ready = add();
  ProcessIdentity earlier_holder_of_our_pid = own_identity();
  earlier_holder_of_our_pid.start_time -= 1;
  call({.worker = join({}, earlier_holder_of_our_pid)});

  EXPECT_THAT(why(ready), ElementsAre(StartsWith("no-worker! no worker is running")));
  EXPECT_THAT(why(running), Contains(StartsWith("worker-dead! its worker has died")));
}

TEST_F(Explain, ATaskThatNoWorkerFitsHearsSoEvenWhileItWaitsForSomethingElse) {
  join(two_gpus);
  EXPECT_THAT(why(add({.delay = 5min, .needs = {.gpu_millis = 8000}})),
              ElementsAre("delay: it is delayed for another 5m",
                          "no-fit! it needs 8 GPUs; the largest worker has 2"));
}

TEST_F(Explain, NamesTheHoldersOfBusyGpusAndTheTaskThatRoomIsKeptFor) {
  add({.needs = {.gpu_millis = 1000}});
  const TaskId large = add({.needs = {.gpu_millis = 2000}});
  const TaskId small = add({.needs = {.gpu_millis = 1000}});
  call({.worker = join(two_gpus)});

  EXPECT_THAT(why(large), ElementsAre("busy: worker 1 (box) does not have 2 GPUs free: it is "
                                      "running task 1; it is keeping room for this task"));
  EXPECT_THAT(why(small), ElementsAre("reserved: worker 1 (box) is keeping room for task 2",
                                      "line: 1 task is ahead of it in line"));
}

TEST_F(Explain, NamesGpusThatAreInOtherHands) {
  const TaskId task = add({.needs = {.gpu_millis = 2000}});
  call({.worker = join(two_gpus), .unavailable_gpus = {"1"}});
  EXPECT_THAT(why(task), ElementsAre(StartsWith("gpu-unavailable! worker 1 (box) does not have 2 "
                                                "GPUs free; GPU 1 is in other hands or paused")));
}

TEST_F(Explain, SaysOfEachWorkerWhyItTakesNothing) {
  join();
  clock.advance(2min);
  const TaskId task = add();
  set_draining(store, {join()}, true);
  call({.worker = join(), .paused = "the disk is full"});
  EXPECT_THAT(why(task), ElementsAre("worker-silent! worker 1 (box) has been silent for 2m",
                                     StartsWith("worker-draining: worker 2 (box) is draining"),
                                     "worker-paused: worker 3 (box) is paused: the disk is full"));
  join();
  EXPECT_FALSE(explain_task(store, task).obstacle());
}

TEST_F(Explain, NamesTheLimitOfAFullGroup) {
  add_many(3, {.group = "sweep", .limit = 2});
  call({.worker = join({.cpus = 8})});
  EXPECT_THAT(why(3), ElementsAre("limit: its group 'sweep' is at its limit of 2 tasks at once"));
}

TEST_F(Explain, CountsOnlyTasksAheadThatCompeteForTheSameWorkers) {
  join();
  add_many(2);
  add_many(5, {.needs = {.pool = "elsewhere"}});
  const TaskId task = add();
  add_many(4);
  add({.priority = 1});
  EXPECT_THAT(why(task), Contains("line: 3 tasks are ahead of it in line"));
  add_many(1500, {.priority = 2});
  EXPECT_THAT(why(task), Contains("line: at least 1000 tasks are ahead of it in line"));
}

TEST_F(Explain, FollowsDependenciesToTheOneThatIsHeld) {
  join();
  const TaskId held = add({.hold = true});
  const TaskId middle = add({.dependencies = {{.on = held}}});
  EXPECT_THAT(why(add({.dependencies = {{DependencyKind::after_failure, middle}}})),
              ElementsAre("dependency: it waits for task 2 to fail; that task is waiting",
                          "blocked! task 1 holds it up: it is held; 'jq release 1' lets it go"));
}

TEST_F(Explain, NamesAFewOfManyDependencies) {
  join();
  add_many(30, {.group = "sweep"});
  const std::vector<std::string> lines = why(add({.after_groups = {"sweep"}}));
  ASSERT_EQ(lines.size(), 6);
  EXPECT_EQ(lines.front(), "dependency: it waits for task 1 to end; that task is ready");
  EXPECT_EQ(lines.back(), "dependency: and for 25 more tasks");
}

TEST_F(Explain, AParentWaitsForItsChild) {
  const TaskId parent = add();
  const WorkerId worker = join();
  call({.worker = worker});
  finish(worker, parent,
         {.outcome = Outcome::spawned, .children = {{.program = {.command = {"true"}}}}});
  EXPECT_THAT(
      why(parent),
      ElementsAre("children: it waits for task 2 (its child) to end; that task is running"));
}

TEST_F(Explain, ABackoffNamesTheFailureBehindIt) {
  const TaskId task = add({.policy = {.retries = 3, .backoff = 1min}});
  const WorkerId worker = join();
  call({.worker = worker});
  finish(worker, task, {.outcome = Outcome::failed, .error = "exit code 3\nTraceback"});
  EXPECT_THAT(
      why(task),
      ElementsAre(testing::MatchesRegex("backoff: retry 1 of 3 is due in .*, after: exit code 3")));
}

TEST_F(Explain, FollowsATaskThroughItsCancel) {
  const TaskId task = add();
  const WorkerId worker = join();
  call({.worker = worker});
  cancel_tasks(store, {.ids = {task}});
  EXPECT_THAT(why(task), ElementsAre(StartsWith("running: attempt 1"), StartsWith("cancelling:")));
  finish(worker, task, {.outcome = Outcome::cancelled});
  clock.advance(90s);
  EXPECT_THAT(why(task), ElementsAre("ended: it ended 1m30s ago; 'jq retry 1' runs it again"));
}

}  // namespace
}  // namespace jobq::store
