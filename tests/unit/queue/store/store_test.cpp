#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class StoreTest : public QueueTest {
 protected:
  std::string refusal_to_open(const std::string& name) {
    return refusal_as<UsageError>([&] { Store(storage::QueuePaths(folder / name)); });
  }
};

TEST_F(StoreTest, AFileThatIsNoQueueIsRefusedAndLeftAsItWas) {
  folder.write("other/foreign.db", "");
  Database(folder / "other/foreign.db", {}).run_script("CREATE TABLE mine (a)");
  folder.write("other/notes.txt", "my notes\n");
  folder.write("other/one-byte", "x");

  for (const std::string name : {"other/foreign.db", "other/notes.txt", "other/one-byte"}) {
    const std::optional<std::string> before = read_file(folder / name);
    EXPECT_THAT(refusal_to_open(name), HasSubstr(name + "' is not a jobq queue"));
    EXPECT_EQ(read_file(folder / name), before);
  }
  EXPECT_THAT(refusal_to_open("other"), HasSubstr("it is a folder"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "other"), {}), 3);
}

TEST_F(StoreTest, AQueueThatIsCutOffIsCalledDamaged) {
  store.database().run_script(("VACUUM INTO '" + (folder / "cut.db").string() + "'").c_str());
  fs::resize_file(folder / "cut.db", 30'000);

  EXPECT_THAT(refusal_as<StoreError>([&] { Store(storage::QueuePaths(folder / "cut.db")); }),
              HasSubstr("cut off or damaged"));
}

TEST_F(StoreTest, ANewerFormatIsRefusedWithBothVersions) {
  store.database().run_script("PRAGMA user_version = 99");

  EXPECT_THAT(refusal_to_open("queue.db"),
              HasSubstr("has format 99, and this jobq knows formats up to " +
                        std::to_string(schema_version())));
}

TEST_F(StoreTest, ANewQueueIsPrivate) {
  const Store made(storage::QueuePaths(folder / "new/queue.db"));

  for (const fs::path& path : {folder / "new", made.paths().database(), made.paths().local(),
                               made.paths().default_storage()}) {
    EXPECT_EQ(fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all),
              fs::perms::none)
        << path;
  }
}

TEST_F(StoreTest, AQueueThatIsMovedWithItsFolderFindsItsStorage) {
  const std::string id = Store(storage::QueuePaths(folder / "here/queue.db")).id();
  fs::rename(folder / "here", folder / "there");

  Store moved(storage::QueuePaths(folder / "there/queue.db"));

  Rows row = moved.database().query("SELECT storage_folder FROM jq_queue");
  ASSERT_TRUE(row.next());
  EXPECT_EQ(row.text("storage_folder"), moved.paths().default_storage() / id);
}

TEST_F(StoreTest, StorageChangesOnlyWhenNothingWouldBeLeftBehind) {
  add();
  PaperWorker worker(store);
  worker.claim();
  const auto change = [&] { store.set_storage_root(folder / "shared"); };
  EXPECT_THAT(refusal_as<UserError>(change), HasSubstr("while worker paper is running"));
  worker.queue.exchange({.worker = worker.id, .leaving = true});
  EXPECT_THAT(refusal_as<UserError>(change), HasSubstr("move the folder"));

  fs::rename(store.storage_root(), folder / "shared");
  change();

  EXPECT_EQ(field(1, "output"), folder / "shared" / store.id() / "outputs/1");
}

TEST_F(StoreTest, AnEnvironmentIsStoredOnceAndNoViewShowsIt) {
  add({.env = {{"KEY", "secret too"}}});
  add({.env = {{"KEY", "secret too"}}});
  PaperWorker(store).claim();

  EXPECT_THAT(texts("SELECT count(*) AS v FROM jq_environment"), ElementsAre("2"));
  for (const std::string& view : texts("SELECT name AS v FROM sqlite_master WHERE type = 'view'")) {
    for (Rows row = store.database().query("SELECT * FROM " + view); row.next();) {
      for (int column = 0; column < row.column_count(); ++column) {
        EXPECT_THAT(row.text(row.column_name(column).c_str()), testing::Not(HasSubstr("secret")));
      }
    }
  }
}

TEST_F(StoreTest, TimesAreIsoTextWithMilliseconds) {
  for (int step = 0; step < 1000; step += 111) {
    const std::string millis = std::to_string(1000 + step).substr(1);
    EXPECT_EQ(field(add(), "created_at"), "2030-01-02T00:00:00." + millis + "Z");
    clock.advance(111ms);
  }
}

TEST_F(StoreTest, AWriterThatWillNotWaitGetsBusyErrorAndLosesNothing) {
  add();
  Store impatient(store.paths(), {.limit = 0ms}, clock);
  PaperWorker worker(impatient);
  worker.claim();
  worker.end(1, Outcome::succeeded);
  {
    const Transaction lock(store.database());
    EXPECT_THROW(worker.exchange(), BusyError);
  }

  worker.exchange();

  EXPECT_EQ(state(1), "succeeded");
}

TEST_F(StoreTest, OneShotWritersDoNotGrowTheWalForEver) {
  const storage::QueuePaths paths(folder / "one-shot.db");
  for (int count = 0; count < 150; ++count) {
    Store opened(paths);
    enqueue(opened, origin, [](const TaskSink& sink) { sink(runnable(), 0); });
  }

  EXPECT_LT(fs::file_size(paths.database().string() + "-wal"), 1 << 20);
}

}  // namespace
}  // namespace jobq::store
