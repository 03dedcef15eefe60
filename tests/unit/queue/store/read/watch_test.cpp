#include "queue/store/read/watch.hpp"

#include "tests/unit/queue/store/read/scene.hpp"

namespace jobq::store {
namespace {

using enum TaskState;
using Watching = Scene;

TEST_F(Watching, IgnoresTasksBetweenItsOwnAndThoseAddedLater) {
  add({.group = "mine"});
  add({.group = "other"});
  add({.group = "mine"});
  Watch watch(store, Selection{.group = "mine"});
  add({.group = "mine"});

  cancel_tasks(store, {.ids = {1}});
  EXPECT_FALSE(watch.have_all_ended());
  cancel_tasks(store, {.ids = {3}});
  EXPECT_TRUE(watch.have_all_ended());
  EXPECT_EQ(watch.census().counts, (StateCounts{{cancelled, 2}}));
}

TEST_F(Watching, KeepsATaskThatHasLeftTheSelectedState) {
  add();
  Watch watch(store, Selection{.states = {ready}});
  call({.worker = join()});
  EXPECT_FALSE(watch.have_all_ended());
}

TEST_F(Watching, WaitsAgainForATaskThatIsRetriedMeanwhile) {
  add_many(3);
  Watch watch(store, std::vector<TaskId>{1, 3});
  cancel_tasks(store, {.ids = {1}});
  ASSERT_FALSE(watch.have_all_ended());
  retry_tasks(store, {.ids = {1}}, {});
  cancel_tasks(store, {.ids = {3}});
  EXPECT_FALSE(watch.have_all_ended());
}

TEST_F(Watching, CountsUnneededTasksAndReportedProgress) {
  const TaskId first = add_many(2);
  add({.dependencies = {{DependencyKind::after_failure, first}}});
  Watch watch(store, Selection{});
  const WorkerId worker = join();
  call({.worker = worker});
  finish(worker, first, {.outcome = Outcome::succeeded}, {{1, protocol::ProgressEvent{0.5}}});
  call(
      {.worker = worker, .runs = {{.id = {2, 1}, .events = {{1, protocol::ProgressEvent{0.25}}}}}});

  const Watch::Census census = watch.census();
  EXPECT_EQ(census.counts, (StateCounts{{running, 1}, {succeeded, 1}, {skipped, 1}}));
  EXPECT_EQ(census.unneeded, 1);
  EXPECT_EQ(census.progress, 0.25);
  EXPECT_THAT(watch.first_in(skipped, 5), IsEmpty());
}

}  // namespace
}  // namespace jobq::store
