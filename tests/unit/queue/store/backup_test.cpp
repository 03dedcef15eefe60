#include "queue/store/upkeep/backup.hpp"

#include "queue/store/pools/pools.hpp"
#include "queue/store/upkeep/audit.hpp"
#include "queue/store/upkeep/copies.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "queue/store/upkeep/restore.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

/// Its queue can be closed, as a restore requires.
class BackupTest : public testing::Test {
 protected:
  TaskId add(const TaskSpec& spec = {}) {
    return enqueue(*store, {.cwd = "/"}, [&](const TaskSink& sink) { sink(runnable(spec), 0); })[0];
  }

  Restored go_back(const RestoreOptions& options = {.replace = true}) {
    store.reset();
    Restored restored = restore(paths, backup, options);
    store.emplace(paths);
    EXPECT_THAT(find_damage(store->database()), IsEmpty());
    EXPECT_THAT(find_miscounts(store->database()), IsEmpty());
    return restored;
  }

  void lose_database() {
    store.reset();
    for (const char* suffix : {"", "-wal", "-shm"}) {
      fs::remove(paths.database().string() + suffix);
    }
  }

  fs::path checkpoint(PaperWorker& worker, TaskId task) {
    std::string path = storage::Storage::checkpoint(worker.held.at(task).id, worker.offset + 1);
    fs::create_directories(storage.resolve(path));
    worker.emit(task, protocol::CheckpointEvent{.path = path});
    worker.exchange();
    return path;
  }

  std::vector<TaskId> tasks() { return store->database().integers("SELECT id FROM tasks"); }

  ScratchFolder folder;
  const storage::QueuePaths paths{folder / "queue.db"};
  const fs::path backup = folder / "backup.db";
  std::optional<Store> store{paths};
  const storage::Storage storage = store->storage();
};

TEST_F(BackupTest, ABackupHasWhatIsOnlyInTheWalAndDoesNotWaitForAWriter) {
  add();
  Store other(paths);
  Writer writer(other);
  writer.db.run("DELETE FROM jq_task");

  EXPECT_EQ(back_up(*store, backup, false), 1);
  EXPECT_EQ(fs::status(backup).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(BackupTest, ABackupIsNoQueue) {
  back_up(*store, backup, false);

  EXPECT_THAT(refusal_as<UsageError>([&] { Store{storage::QueuePaths(backup)}; }),
              HasSubstr("jq restore"));
}

TEST_F(BackupTest, ADamagedQueueDoesNotReplaceAGoodBackup) {
  add();
  back_up(*store, backup, false);
  const std::optional<std::string> good = read_file(backup);
  store->database().run_script(R"sql(
      PRAGMA foreign_keys = OFF; INSERT INTO jq_dependency VALUES (99, 1, 'after'))sql");

  EXPECT_THAT(refusal_as<UserError>([&] { back_up(*store, backup, true); }), HasSubstr("damaged"));
  EXPECT_EQ(read_file(backup), good);
}

TEST_F(BackupTest, LaterCommitsAreGoneButKeptAsideAndTheirIdsAreNotUsedAgain) {
  add();
  back_up(*store, backup, false);
  add();
  cancel_tasks(*store, {.ids = {add()}});
  prune_tasks(*store, {.ids = {3}}, {});

  const Restored restored = go_back();

  EXPECT_THAT(tasks(), ElementsAre(1));
  EXPECT_EQ(restored.next_id, 4);
  EXPECT_EQ(add(), 4);
  EXPECT_THAT(Database(restored.replaced, {}).integers("SELECT id FROM tasks"), ElementsAre(1, 2));
}

TEST_F(BackupTest, WithoutTheOldQueueIdsSkipFarPastThoseInStorage) {
  add();
  back_up(*store, backup, false);
  fs::create_directories(storage.resolve(storage::Storage::output(70)));
  lose_database();
  store.emplace(paths);  // Any command makes an empty one.

  go_back();

  EXPECT_EQ(add(), 1'000'071);
  EXPECT_GT(PaperWorker(*store).id, 1'000'000);
}

TEST_F(BackupTest, EarlierWorkersAreRefusedAndTheirTasksResumeWithNoRetryUsed) {
  const TaskId task = add();
  const TaskId ranked = add({.needs = {.ranks = 2}});
  PaperWorker before(*store, {.cpus = 3});
  before.claim();
  const std::string saved = checkpoint(before, task);
  back_up(*store, backup, false);
  before.end(task, Outcome::succeeded);
  const std::vector<protocol::Request> requests{before.next_request(),
                                                PaperWorker(*store).next_request()};

  EXPECT_EQ(go_back().interrupted, 2);

  PaperWorker after(*store, {.cpus = 3});
  for (const protocol::Request& request : requests) {
    EXPECT_TRUE(Exchange(*store).exchange(request).refused);
  }
  const std::vector<protocol::Start> starts = after.exchange().starts;
  ASSERT_EQ(starts.size(), 3);
  EXPECT_EQ(starts[0].checkpoint, saved);
  EXPECT_EQ(starts[2].id, (RunId{ranked, 2, 1}));
  EXPECT_EQ(store->database().integer("SELECT max(failures + losses) FROM jq_task"), 0);
}

TEST_F(BackupTest, AnAttemptNeverGetsTheNumberOfOneThatLeftFiles) {
  const TaskId logged = add();
  const TaskId stamped = add();
  const TaskId saved = add();
  back_up(*store, backup, false);
  const auto write = [&](const std::string& path, const char* text) {
    folder.write(storage.resolve(path).native(), text);
  };
  write(storage::Storage::log({logged, 2}), "");
  write(storage::Storage::stamp(stamped), "3");
  write(storage::Storage::checkpoint({saved, 4}, 9) + "/weights", "");
  lose_database();

  go_back({});

  const std::vector<protocol::Start> starts = PaperWorker(*store, {.cpus = 3}).exchange().starts;
  ASSERT_EQ(starts.size(), 3);
  EXPECT_THAT((std::array{starts[0].id.attempt, starts[1].id.attempt, starts[2].id.attempt}),
              ElementsAre(3, 4, 5));
}

TEST_F(BackupTest, ATaskResumesFromTheLatestCheckpointThatIsStillThere) {
  const TaskId task = add();
  PaperWorker worker(*store);
  worker.claim();
  const std::string kept = checkpoint(worker, task);
  const std::string removed = checkpoint(worker, task);
  back_up(*store, backup, false);
  fs::remove(storage.resolve(removed));

  EXPECT_EQ(go_back().missing_checkpoints, 1);
  EXPECT_EQ(PaperWorker(*store).exchange().starts.at(0).checkpoint, kept);
}

TEST_F(BackupTest, AQueueThatIsOpenIsNotReplaced) {
  back_up(*store, backup, false);
  add();

  EXPECT_THAT(refusal_as<UserError>([&] { restore(paths, backup, {.replace = true}); }),
              HasSubstr("has the queue open"));
  EXPECT_THAT(tasks(), ElementsAre(1));
}

void add_test_pool(Store& store, const std::string& name, const PoolWords& words) {
  add_pool(store, read_pool_spec(name, words, false), words);
}

TEST_F(BackupTest, PoolsAreLeftAloneUntilTheyAreResumed) {
  add_test_pool(*store, "made", {"--provider=local"});
  add_test_pool(*store, "dialled", {"--provider=ssh"});
  back_up(*store, backup, false);

  EXPECT_THAT(go_back().paused_pools, ElementsAre("made"));
  EXPECT_EQ(require_pool(store->database(), "made").state, PoolState::paused);
  EXPECT_TRUE(is_left_alone(store->database(), "made"));

  resume_pool(*store, "made");
  store.emplace(paths);
  EXPECT_FALSE(is_left_alone(store->database(), "made"));
}

TEST_F(BackupTest, ACopiedQueueLeavesItsPoolsAloneButAMovedOneDoesNot) {
  add_test_pool(*store, "made", {"--provider=local"});
  store->database().run("PRAGMA wal_checkpoint(TRUNCATE)");
  store.reset();

  fs::copy_file(paths.database(), folder / "copied.db");
  fs::rename(paths.database(), folder / "moved.db");

  EXPECT_TRUE(is_left_alone(Store(storage::QueuePaths(folder / "copied.db")).database(), "made"));
  EXPECT_FALSE(is_left_alone(Store(storage::QueuePaths(folder / "moved.db")).database(), "made"));
}

}  // namespace
}  // namespace jobq::store
