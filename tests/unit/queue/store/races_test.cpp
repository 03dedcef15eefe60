#include "queue/storage/storage_names.hpp"
#include "queue/store/runs/replies.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/support/queue_fixture.hpp"

// Rare orders of events, of the kind that the simulation draws.

namespace jobq::store {
namespace {

class RaceTest : public QueueTest {
 protected:
  PaperWorker worker{store};
};

TEST_F(RaceTest, ALateCopyOfARequestDoesNotEndARunThatItsFirstReplyStarted) {
  const TaskId task = add();
  const protocol::Request request = worker.next_request();
  worker.accept(worker.queue.exchange(request));
  cancel_tasks(store, {.ids = {task}});

  EXPECT_THAT(worker.queue.exchange(request).starts, IsEmpty());

  EXPECT_EQ(state(task), "running");
  EXPECT_FALSE(worker.exchange().stops.at(0).stale);
}

TEST_F(RaceTest, AnIdleWorkerNeedsTheWriteLockOnlyForATaskOrAHeartbeat) {
  const auto look = [&] {
    return answer_without_writing(store, {.worker = worker.id, .sequence = ++worker.sequence});
  };
  worker.exchange();
  add({.needs = {.pool = "other"}});
  clock.advance(2s);
  EXPECT_EQ(look().value().call_again_in, 3s);

  clock.advance(3s);
  EXPECT_FALSE(look());
  worker.exchange();
  clock.jump(-1h);
  EXPECT_FALSE(look());
  worker.exchange();
  EXPECT_TRUE(look());

  add();
  EXPECT_FALSE(look());
  worker.queue.exchange(worker.next_request());  // The reply with its start is lost.
  EXPECT_FALSE(look());
}

TEST_F(RaceTest, ALostRunLeavesOnlyTheCheckpointsThatWereRecorded) {
  add();
  const RunId run = worker.exchange().starts.at(0).id;
  const storage::Storage storage = store.storage();
  const std::string recorded = storage::Storage::checkpoint(run, worker.offset + 1);
  for (const auto& path :
       {recorded, storage::Storage::checkpoint(run, 900), storage::joined_checkpoint(run, 1)}) {
    fs::create_directories(storage.resolve(path));
  }
  worker.emit(run.task, protocol::CheckpointEvent{.path = recorded});

  worker.finish(run.task, Outcome::lost);
  empty_trash(store);

  const fs::path kept = storage.resolve(recorded);
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(kept.parent_path()), {}),
              ElementsAre(kept));
}

TEST_F(RaceTest, RanksWhoseEmptySpawnIsRefusedDoNotShowAsSucceeded) {
  const TaskId task = add({.needs = {.ranks = 1}});
  worker.exchange();
  for (const int attempt : {1, 2}) {
    worker.exchange();
    worker.ranks.at({task, attempt}).end = {.outcome = Outcome::spawned};
    worker.exchange();
  }

  EXPECT_EQ(state(task), "failed");
  EXPECT_THAT(outcomes(task), ElementsAre("spawned", "failed"));
}

TEST_F(RaceTest, WhatAStaleRunWritesAfterItsTaskIsPrunedIsRemoved) {
  const TaskId task = add();
  worker.claim();
  PaperWorker watcher(store, {.pool = "other"});
  for (int beat = 0; beat < 15; ++beat) {
    clock.advance(5s);
    watcher.exchange();
  }
  cancel_tasks(store, {.ids = {task}});
  ASSERT_THAT(prune_tasks(store, {}, {}).changed, ElementsAre(task));

  const fs::path late = checkpoint(worker, task);
  worker.finish(task);

  EXPECT_FALSE(fs::exists(late.parent_path()));
}

TEST_F(RaceTest, ARetryThatWouldCloseACycleThroughAChildIsRefused) {
  const TaskId parent = add();
  const TaskId follower = add({.dependencies = {after(parent)}});
  worker.claim();
  worker.finish(parent);
  worker.finish(follower);
  retry_tasks(store, {.ids = {parent}}, {.succeeded = true});
  worker.claim();
  worker.end(parent, Outcome::spawned,
             {runnable({.dependencies = {after(follower)}, .hold = true})});
  worker.exchange();

  EXPECT_THAT(
      refusal_as<UsageError>([&] { retry_tasks(store, {.ids = {follower}}, {.succeeded = true}); }),
      HasSubstr("2 -> 1 -> 3 -> 2"));
  EXPECT_EQ(state(follower), "succeeded");
}

}  // namespace
}  // namespace jobq::store
