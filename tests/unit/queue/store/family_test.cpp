// What a parent whose children are its parts relies on: retry_with_parent, and skip codes.

#include "queue/store/runs/starts.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

using enum WithParent;

class FamilyTest : public QueueTest {
 protected:
  FamilyTest() { worker.claim(); }

  std::vector<TaskId> spawn(TaskId task, std::vector<TaskSpec> children) {
    std::ranges::transform(children, children.begin(), runnable);
    worker.end(task, Outcome::spawned, children);
    return worker.claim();
  }

  void exit_with(TaskId task, int code) {
    worker.held.at(task).end = {.outcome = Outcome::failed,
                                .exit_code = code,
                                .error = "exit code " + std::to_string(code),
                                .last_words = "no: not today"};
    worker.claim();
  }

  Changes retry(bool fresh = false) {
    return retry_tasks(store, {.ids = {parent}}, {.fresh = fresh});
  }

  TaskId parent = add();
  PaperWorker worker{store, {.cpus = 8}};
};

TEST_F(FamilyTest, ARetryReachesTheChildrenThatAskedForIt) {
  spawn(parent, {{.retry_with_parent = unless_succeeded},
                 {.retry_with_parent = unless_succeeded},
                 {.retry_with_parent = unless_done},
                 {.retry_with_parent = afresh},
                 {}});
  worker.finish(2);
  worker.finish(5);
  for (const TaskId task : {3, 4, 6, 1}) {
    worker.finish(task, Outcome::failed);
  }

  EXPECT_THAT(retry().changed, ElementsAre(parent, 3, 5));
  EXPECT_THAT(worker.claim(), ElementsAre(3, 5));
  worker.finish(3);
  EXPECT_THAT(worker.finish(5), ElementsAre(parent));
}

TEST_F(FamilyTest, ARetryAfterACancelReachesGrandchildrenOnceTheyHaveStopped) {
  spawn(parent, {{.retry_with_parent = unless_done}});
  spawn(2, {{.retry_with_parent = unless_succeeded}});
  cancel_tasks(store, {.ids = {parent}});
  EXPECT_THAT(retry().untouched.at(0).reason, HasSubstr("its child 3 is still stopping"));

  worker.finish(3, Outcome::cancelled);
  EXPECT_THAT(retry().changed, ElementsAre(parent, 2, 3));
  EXPECT_THAT(worker.claim(), ElementsAre(3));
}

TEST_F(FamilyTest, AFreshRetryLeavesTheChildrenBehindForGood) {
  spawn(parent, {{.retry_with_parent = unless_succeeded}});
  worker.finish(2, Outcome::failed);
  worker.finish(parent, Outcome::failed);
  EXPECT_THAT(retry(true).changed, ElementsAre(parent));

  worker.claim();
  worker.finish(parent, Outcome::failed);
  EXPECT_THAT(retry().changed, ElementsAre(parent));
}

TEST_F(FamilyTest, ATaskThatExitsWithItsSkipCodeIsSkippedUntilItsDependencyIsRetried) {
  spawn(parent, {{.name = "first"},
                 {.dependencies = {after("first", DependencyKind::after_any)},
                  .skip_code = 77,
                  .policy = {.retries = 2}},
                 {.skip_code = 77}});
  worker.finish(2, Outcome::failed);
  exit_with(3, 77);
  exit_with(4, 78);

  EXPECT_EQ(state(3), "skipped");
  EXPECT_EQ(field(3, "unneeded"), "1");
  EXPECT_EQ(inputs_of(store.database(), parent).at(1).error, "no: not today");
  EXPECT_EQ(state(4), "failed");
  EXPECT_THAT(retry_tasks(store, {.ids = {2}}, {}).changed, ElementsAre(2, 3));
}

TEST_F(FamilyTest, OnlyAChildCanBeRetriedWithItsParent) {
  EXPECT_THAT(refused({{.retry_with_parent = afresh}}), HasSubstr("only a child has a parent"));
}

}  // namespace
}  // namespace jobq::store
