#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

constexpr auto any = DependencyKind::after_any;
constexpr auto failure = DependencyKind::after_failure;

class GraphTest : public QueueTest {
 protected:
  std::vector<TaskId> spawn(TaskId parent, std::vector<TaskSpec> children) {
    for (TaskSpec& child : children) {
      child = runnable(child);
    }
    worker.end(parent, Outcome::spawned, std::move(children));
    return worker.claim();
  }

  PaperWorker worker{store, {.cpus = 8}};
};

TEST_F(GraphTest, ATaskStartsWhenAllItsDependenciesHaveSucceededAndSeesThem) {
  add_all({{.name = "a"}, {}});
  add({.dependencies = {after(1), after(2)}});
  worker.claim();
  worker.emit(1, protocol::ResultEvent{R"({"x":1})"});
  const fs::path saved = checkpoint(worker, 1);
  EXPECT_THAT(worker.finish(1), IsEmpty());

  worker.end(2, Outcome::succeeded);
  const Input input = worker.exchange().starts.at(0).inputs.at(0);

  EXPECT_EQ(input.name, "a");
  EXPECT_EQ(input.result, R"({"x":1})");
  EXPECT_EQ(store.storage().resolve(input.checkpoint), saved);
  EXPECT_EQ(store.storage().resolve(input.output), field(1, "output"));
}

TEST_F(GraphTest, AFailureSkipsAChainButStartsItsHandlers) {
  add();
  add({.dependencies = {after(1)}});
  add({.dependencies = {after(2)}});
  add({.dependencies = {after(3, any)}});
  add({.dependencies = {after(1, failure), after(3, failure)}});
  worker.claim();

  EXPECT_THAT(worker.finish(1, Outcome::failed), ElementsAre(4, 5));
  EXPECT_EQ(field(2, "error"), "its dependency 1 failed");
  EXPECT_EQ(field(3, "error"), "its dependency 2 was skipped");
}

TEST_F(GraphTest, AHandlerAndWhatFollowsItAreUnneededWhenNothingFails) {
  add_all({{}, {}});
  add({.dependencies = {after(1, failure), after(2, failure)}});
  add({.dependencies = {after(3)}});
  worker.claim();
  worker.finish(1);
  EXPECT_EQ(state(3), "waiting");

  worker.finish(2);

  EXPECT_THAT(texts("SELECT id AS v FROM jq_task WHERE state = 'skipped' AND unneeded"),
              ElementsAre("3", "4"));
}

TEST_F(GraphTest, DependenciesThatEndedBeforeTheEnqueueCountToo) {
  add_all({{}, {}});
  worker.claim();
  worker.finish(1);
  worker.finish(2, Outcome::failed);

  EXPECT_EQ(state(add({.dependencies = {after(1), after(2, failure)}})), "ready");
  EXPECT_EQ(state(add({.dependencies = {after(2)}})), "skipped");
}

TEST_F(GraphTest, LinesMayNameLaterLines) {
  add_all({{.dependencies = {after("fit")}}, {.name = "fit"}, {.name = "fit"}});

  EXPECT_THAT(worker.claim(), ElementsAre(2, 3));
  EXPECT_THAT(worker.finish(2), IsEmpty());
  EXPECT_THAT(worker.finish(3), ElementsAre(1));
}

TEST_F(GraphTest, AfterGroupWaitsOnlyForTheTasksThatAreInItNow) {
  add_all({{.group = "g"}, {.after_groups = {"g"}}, {.group = "g"}});
  worker.claim();

  EXPECT_THAT(worker.finish(1, Outcome::failed), ElementsAre(2));
}

TEST_F(GraphTest, ABadBatchNamesItsLineAndAddsNothing) {
  EXPECT_THAT(refused({{}, {.dependencies = {after(1)}}}), HasSubstr("line 2: there is no task 1"));
  EXPECT_THAT(refused({{.dependencies = {after("x")}}}), HasSubstr("line 1: it depends on 'x'"));
  EXPECT_THAT(refused({{.after_groups = {"typo"}}}), HasSubstr("no task is in the group 'typo'"));
  EXPECT_THAT(refused({{.program = {.command = {"cat", "{jq.input.fit.output}"}}}}),
              HasSubstr("fit"));
  EXPECT_THAT(refused({{},
                       {.name = "a", .dependencies = {after("b")}},
                       {.name = "b", .dependencies = {after("c")}},
                       {.name = "c", .dependencies = {after("a")}}}),
              HasSubstr("line 2 (a) -> line 3 (b) -> line 4 (c) -> line 2 (a)"));
  EXPECT_EQ(add(), 1);
}

TEST_F(GraphTest, ATakenKeyGivesTheOldTaskWhichLinesMayStillName) {
  add({.key = "nightly"});

  EXPECT_THAT(add_all({{.name = "a", .key = "nightly"}, {.dependencies = {after("a")}}}),
              ElementsAre(1, 2));
  EXPECT_THAT(texts("SELECT depends_on AS v FROM dependencies"), ElementsAre("1"));
}

TEST_F(GraphTest, ALongChainIsSkippedWithoutRecursion) {
  std::vector<TaskSpec> chain{{.name = "0"}};
  for (int link = 1; link < 5000; ++link) {
    chain.push_back({.name = std::to_string(link), .dependencies = {after(chain.back().name)}});
  }
  add_all(chain);

  cancel_tasks(store, {.ids = {1}});

  EXPECT_EQ(state(5000), "skipped");
}

TEST_F(GraphTest, FromCheckpointWaitsForASourceThatHasNoneYet) {
  add();
  add({.from_checkpoint = 1});
  EXPECT_THAT(worker.claim(), ElementsAre(1));
  const fs::path saved = checkpoint(worker, 1);
  worker.end(1, Outcome::succeeded);

  EXPECT_EQ(store.storage().resolve(worker.exchange().starts.at(0).checkpoint), saved);
}

TEST_F(GraphTest, FromCheckpointNeverStartsFromNothing) {
  add();
  add({.from_checkpoint = 1});
  worker.claim();

  EXPECT_THAT(worker.finish(1), IsEmpty());
  EXPECT_EQ(field(2, "error"), "task 1 has no checkpoint to start from");
  EXPECT_THAT(refused({{.from_checkpoint = 1}}), HasSubstr("ended without a checkpoint"));
}

TEST_F(GraphTest, AParentWakesOnceWhenAllItsChildrenHaveEndedHowever) {
  add({.env = {{"A", "1"}}, .priority = 7});
  add({.dependencies = {after(1)}});
  worker.claim();

  EXPECT_THAT(spawn(1, {{}, {}}), ElementsAre(3, 4));
  EXPECT_EQ(state(1), "waiting");
  EXPECT_EQ(field(3, "parent || ' ' || priority || ' ' || cwd"), "1 7 /home/project");
  EXPECT_THAT(worker.finish(3, Outcome::failed), IsEmpty());
  worker.end(4, Outcome::succeeded);
  const protocol::Start woken = worker.exchange().starts.at(0);

  EXPECT_EQ(woken.id, (RunId{.task = 1, .attempt = 2}));
  EXPECT_EQ(woken.inputs.at(0).state, TaskState::failed);
  EXPECT_EQ(woken.inputs.at(1).kind, "child");
  EXPECT_THAT(worker.finish(1), ElementsAre(2));
}

TEST_F(GraphTest, ASpawnThatWouldWaitForItsOwnParentFailsItAndLeavesNoChild) {
  add();
  add({.dependencies = {after(1)}});
  worker.claim();

  EXPECT_THAT(spawn(1, {{}, {.dependencies = {after(2)}}}), IsEmpty());

  EXPECT_THAT(field(1, "error"), HasSubstr("entry 2 -> task 2 -> task 1 -> entry 2"));
  EXPECT_THAT(texts("SELECT state AS v FROM tasks"), ElementsAre("failed", "skipped"));
}

TEST_F(GraphTest, ACancelledAttemptSpawnsNothing) {
  add();
  worker.claim();
  cancel_tasks(store, {.ids = {1}});

  spawn(1, {{}});

  EXPECT_THAT(texts("SELECT state AS v FROM tasks"), ElementsAre("cancelled"));
}

TEST_F(GraphTest, CancelReachesGrandchildren) {
  add();
  worker.claim();
  spawn(1, {{}, {.hold = true}});
  spawn(2, {{}});

  EXPECT_THAT(cancel_tasks(store, {.ids = {1}}).changed, ElementsAre(1, 2, 3, 4));

  EXPECT_EQ(worker.exchange().stops.at(0).id.task, 4);
  EXPECT_THAT(worker.finish(4, Outcome::cancelled), IsEmpty());
  EXPECT_THAT(texts("SELECT DISTINCT state AS v FROM tasks"), ElementsAre("cancelled"));
}

TEST_F(GraphTest, ASpawnThatAddsNoChildWakesItsParentButNotForEver) {
  add();
  add({.key = "taken", .hold = true});
  worker.claim();

  EXPECT_THAT(spawn(1, {}), ElementsAre(1));
  EXPECT_THAT(spawn(1, {{.key = "taken"}}), IsEmpty());

  EXPECT_THAT(field(1, "error"), HasSubstr("twice in a row it added no child"));
}

}  // namespace
}  // namespace jobq::store
