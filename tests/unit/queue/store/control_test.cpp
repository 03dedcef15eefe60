#include "queue/store/tasks/selection_sql.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class ControlTest : public QueueTest {
 protected:
  std::vector<TaskId> selected(const Selection& selection) {
    return selected_ids(store.database(), selection);
  }

  PaperWorker worker{store, {.cpus = 8}};
};

TEST_F(ControlTest, ASelectionsConditionsAllApply) {
  add_all({{.group = "g", .tags = {{"a", "1"}, {"b", "2"}}},
           {.group = "g", .tags = {{"a", "1"}}, .hold = true},
           {.name = "it's; --"}});

  EXPECT_THAT(selected({.states = {TaskState::held}, .group = "g"}), ElementsAre(2));
  EXPECT_THAT(selected({.tags = {{"a", "1"}, {"b", "2"}}}), ElementsAre(1));
  EXPECT_THAT(selected({.ids = {3, 1}, .name = "it's; --"}), ElementsAre(3));
  EXPECT_THAT(refusal_as<UsageError>([&] { selected({.ids = {1, 9}}); }), HasSubstr("no task 9"));
}

TEST_F(ControlTest, ACancelledTaskRunsUntilItIsGoneAndThenIsCancelledHoweverItExited) {
  add();
  add({.dependencies = {after(1)}});
  worker.claim();

  cancel_tasks(store, {.ids = {1}});
  EXPECT_EQ(state(1), "running");
  EXPECT_FALSE(worker.exchange().stops.at(0).stale);
  worker.finish(1, Outcome::succeeded);

  EXPECT_THAT(outcomes(1), ElementsAre("cancelled"));
  EXPECT_EQ(state(2), "skipped");
}

TEST_F(ControlTest, CancellingATaskWithItsDependantCancelsBoth) {
  add();
  add({.dependencies = {after(1)}});

  cancel_tasks(store, {});

  EXPECT_EQ(state(2), "cancelled");
  EXPECT_EQ(cancel_tasks(store, {.ids = {1}}).untouched.at(0).reason, "it has already ended");
}

TEST_F(ControlTest, AHeldTaskWaitsForItsReleaseAndStillForItsDependencies) {
  add_all({{}, {}});
  add({.dependencies = {after(1)}});
  hold_tasks(store, {.ids = {2, 3}});
  EXPECT_THAT(worker.claim(), ElementsAre(1));

  release_tasks(store, {.ids = {3}});

  EXPECT_THAT(worker.claim(), IsEmpty());
  EXPECT_THAT(worker.finish(1), ElementsAre(3));
}

TEST_F(ControlTest, RetryKeepsTheIdAndTheCheckpointAndRevivesDependants) {
  add();
  add({.dependencies = {after(1)}});
  add({.dependencies = {after(2)}, .hold = true});
  worker.claim();
  checkpoint(worker, 1);
  worker.finish(1, Outcome::failed);

  EXPECT_THAT(retry_tasks(store, {.ids = {1}}, {}).changed, ElementsAre(1, 2, 3));

  const protocol::Start again = worker.exchange().starts.at(0);
  EXPECT_EQ(again.id.attempt, 2);
  EXPECT_NE(again.checkpoint, "");
  EXPECT_THAT(worker.finish(1), ElementsAre(2));
  EXPECT_EQ(state(3), "held");
}

TEST_F(ControlTest, RetryDoesNotReviveWhatAnotherFailureStillSkips) {
  add_all({{}, {}});
  add({.dependencies = {after(1), after(2)}});
  worker.claim();
  worker.finish(1, Outcome::failed);
  worker.finish(2, Outcome::failed);

  const Changes changes = retry_tasks(store, {.ids = {1, 3}}, {});

  EXPECT_THAT(changes.changed, ElementsAre(1));
  EXPECT_THAT(changes.untouched.at(0).reason, HasSubstr("its dependency 2 failed"));
}

TEST_F(ControlTest, AHandlerThatHasNotStartedWaitsAgainForARetriedTask) {
  add();
  add({.dependencies = {after(1, DependencyKind::after_failure)}, .needs = {.pool = "alerts"}});
  worker.claim();
  worker.finish(1, Outcome::failed);
  ASSERT_EQ(state(2), "ready");

  retry_tasks(store, {.ids = {1}}, {});
  worker.claim();
  worker.finish(1);

  EXPECT_EQ(state(2), "skipped");
}

TEST_F(ControlTest, AFreshRetryStartsFromNothing) {
  add();
  worker.claim();
  const fs::path old = checkpoint(worker, 1, {{"loss", 1}});
  worker.end(1, Outcome::spawned, {runnable()});
  worker.claim();
  worker.finish(2);
  worker.finish(1, Outcome::failed);

  retry_tasks(store, {.ids = {1}}, {.fresh = true});

  const protocol::Start again = worker.exchange().starts.at(0);
  EXPECT_EQ(again.checkpoint, "");
  EXPECT_THAT(again.inputs, IsEmpty());
  EXPECT_FALSE(fs::exists(old));
  EXPECT_THAT(texts("SELECT name AS v FROM metrics"), IsEmpty());
}

TEST_F(ControlTest, AnEditMovesATaskToAnotherPlaceAndSize) {
  add_all({{}, {.delay = 1h, .needs = {.cpus = 99}}});

  edit_tasks(store, {.ids = {2}}, [](TaskId, TaskSettings& task) {
    task.priority = 1;
    task.needs.cpus = 2;
    task.delay = 0s;
  });

  EXPECT_THAT(worker.claim(), ElementsAre(2, 1));
  EXPECT_THAT(texts("SELECT detail AS v FROM events"),
              ElementsAre("by jq edit: priority, delay, resources"));
}

TEST_F(ControlTest, AnEditThatFailsForOneTaskChangesNone) {
  add_all({{.group = "g"}, {}});

  EXPECT_THAT(refusal_as<UsageError>([&] {
                edit_tasks(store, {}, [](TaskId, TaskSettings& task) {
                  task.priority = 1;
                  task.limit = 1;
                });
              }),
              HasSubstr("task 2 is in no group"));
  EXPECT_EQ(field(1, "priority"), "0");
}

TEST_F(ControlTest, PruneRemovesRowsFilesAndSecretsAndNeverReusesAnId) {
  add();
  worker.claim();
  const fs::path saved = checkpoint(worker, 1, {{"loss", 1}});
  worker.finish(1);
  EXPECT_THAT(prune_tasks(store, {}, {.older_than = 1h}).changed, IsEmpty());
  EXPECT_THAT(prune_tasks(store, {}, {.dry_run = true}).changed, ElementsAre(1));
  ASSERT_TRUE(fs::exists(saved));

  EXPECT_THAT(prune_tasks(store, {}, {}).changed, ElementsAre(1));

  EXPECT_FALSE(fs::exists(saved.parent_path()));
  EXPECT_THAT(texts(R"sql(SELECT 1 AS v FROM metrics UNION SELECT 1 FROM attempts
                          UNION SELECT 1 FROM jq_environment UNION SELECT 1 FROM jq_trash)sql"),
              IsEmpty());
  EXPECT_EQ(add(), 2);
  EXPECT_THAT(refused({{.dependencies = {after(1)}}}), HasSubstr("it was pruned"));
}

TEST_F(ControlTest, PruneSparesWhatUnfinishedTasksNeed) {
  add_all({{}, {}, {}});
  worker.claim();
  checkpoint(worker, 2);
  worker.end(3, Outcome::spawned, {runnable(), runnable({.hold = true})});
  worker.finish(1);
  worker.finish(2);
  worker.finish(4);
  add_all({{.dependencies = {after(1)}, .hold = true}, {.from_checkpoint = 2, .hold = true}});

  const Changes changes = prune_tasks(store, {.states = {TaskState::succeeded}}, {});

  EXPECT_THAT(changes.changed, IsEmpty());
  EXPECT_EQ(changes.untouched.at(0).reason, "task 6 has not ended and needs it");
  EXPECT_EQ(changes.untouched.at(1).reason, "task 7 has not ended and needs it");
  EXPECT_EQ(changes.untouched.at(2).reason, "task 3 has not ended and needs it");
}

TEST_F(ControlTest, APrunedDependencyNeverReadsAsMet) {
  add_all({{}, {}});
  add({.dependencies = {after(1), after(2)}});
  worker.claim();
  worker.finish(1, Outcome::failed);
  worker.finish(2, Outcome::failed);
  prune_tasks(store, {.ids = {1}}, {});

  EXPECT_THAT(retry_tasks(store, {.ids = {3}}, {}).untouched.at(0).reason, HasSubstr("pruned"));
  retry_tasks(store, {.ids = {2}}, {});
  worker.claim();

  EXPECT_THAT(worker.finish(2), IsEmpty());
  EXPECT_EQ(field(3, "error"), "its dependency 1 was pruned");
}

TEST_F(ControlTest, AnUploadGoesWithTheLastTaskThatUsesIt) {
  const std::string upload = storage::Storage::upload("abc");
  fs::create_directories(store.storage().resolve(upload));
  add_all({{.upload = upload}, {.upload = upload}});
  cancel_tasks(store, {});

  prune_tasks(store, {.ids = {1}}, {});
  EXPECT_TRUE(fs::exists(store.storage().resolve(upload)));
  prune_tasks(store, {.ids = {2}}, {});

  EXPECT_TRUE(fs::is_empty(store.storage().resolve(upload).parent_path()));
}

TEST_F(ControlTest, PruneRemovesAnOldUploadThatNoTaskEverUsed) {
  const fs::path old = store.storage().resolve(storage::Storage::upload("old"));
  const fs::path recent = store.storage().resolve(storage::Storage::upload("recent"));
  fs::create_directories(old);
  fs::create_directories(recent);
  fs::last_write_time(old, fs::file_time_type::clock::now() - 25h);

  prune_tasks(store, {}, {});

  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(recent));
}

TEST_F(ControlTest, AGroupsLimitGoesWithItsLastTask) {
  add({.group = "g", .limit = 1});
  cancel_tasks(store, {});
  prune_tasks(store, {}, {});

  add_all({{.group = "g"}, {.group = "g"}});

  EXPECT_THAT(worker.claim(), ElementsAre(2, 3));
}

}  // namespace
}  // namespace jobq::store
