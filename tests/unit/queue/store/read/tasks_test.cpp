#include "queue/store/read/tasks.hpp"

#include <cmath>

#include "queue/store/read/metrics.hpp"
#include "tests/unit/queue/store/read/scene.hpp"

namespace jobq::store {
namespace {

using enum TaskState;
using testing::Field;
using ReadTasks = Scene;

TEST_F(ReadTasks, ARowEmbedsItsJsonColumnsAndKeepsTextAsText) {
  clock.advance(Millis(7));
  const ViewRow task =
      read_task(store, add({.program = {.params = R"({"lr":1e-3})"}, .name = "[1]"}));
  EXPECT_EQ(task["params"].dump(), R"({"lr":1e-3})");
  EXPECT_EQ(task["name"].dump(), R"("[1]")");
  EXPECT_EQ(task["result"].dump(), "null");
  EXPECT_EQ(task.time("created_at"), clock.now());
  EXPECT_EQ(task.time("started_at"), std::nullopt);
}

TEST_F(ReadTasks, ASampleHasTheRunningTheNextAndTheLatestEnded) {
  add_many(100);
  cancel_tasks(store, {});
  add_many(100);
  call({.worker = join({.cpus = 3})});

  EXPECT_THAT(sample_tasks(store, {}, 7), ElementsAre(99, 100, 101, 102, 103, 104, 105));
  EXPECT_THAT(sample_tasks(store, {.states = {ready}}, 2), ElementsAre(104, 105));
  EXPECT_EQ(sample_tasks(store, {}, 500).size(), 200);
}

TEST_F(ReadTasks, CountsFollowTheSelection) {
  add_many(3, {.group = "b"});
  add_many(2, {.group = "a", .hold = true});
  EXPECT_EQ(count_tasks(store, {}), (StateCounts{{held, 2}, {ready, 3}}));
  EXPECT_EQ(count_tasks(store, {.states = {held, failed}}), (StateCounts{{held, 2}}));
  EXPECT_EQ(count_tasks(store, {.group = "b"}), (StateCounts{{ready, 3}}));
  EXPECT_THAT(group_names(store), ElementsAre("a", "b"));
}

TEST_F(ReadTasks, RankingTakesTheResultElseTheLastValueAndDropsWhatIsNotFinite) {
  const auto loss = [](int step, double value) {
    return protocol::TaskEvent{step,
                               protocol::MetricsEvent{.step = step, .metrics = {{"loss", value}}}};
  };
  const auto result = [](const char* json) {
    return protocol::TaskEvent{99, protocol::ResultEvent{json}};
  };
  add_many(7);
  const WorkerId worker = join({.cpus = 7});
  call({.worker = worker});
  const protocol::RunEnd fine{.outcome = Outcome::succeeded};
  finish(worker, 1, fine, {loss(1, 0.1), result(R"({"loss":3})")});
  finish(worker, 2, fine, {loss(1, 0.1), loss(2, 2)});
  finish(worker, 3, fine, {loss(1, 0.1), loss(2, std::nan(""))});
  finish(worker, 4, fine, {loss(1, 0.1), result(R"({"loss":"NaN"})")});
  finish(worker, 5, fine, {loss(1, -HUGE_VAL)});
  finish(worker, 6, fine, {result(R"({"loss":2.0})")});
  finish(worker, 7, fine);

  const auto task = [](TaskId id) { return Field(&Score::task, id); };
  EXPECT_THAT(rank_tasks(store, {}, {"loss", false}), ElementsAre(task(2), task(6), task(1)));
  EXPECT_THAT(rank_tasks(store, {}, {"loss", true}), ElementsAre(task(1), task(2), task(6)));
}

}  // namespace
}  // namespace jobq::store
