#include "workers/worker.hpp"

#include <fcntl.h>

#include <spdlog/spdlog.h>

#include "tests/support/manual_loop.hpp"
#include "tests/support/queue_fixture.hpp"

// The real worker on a real queue, with no process, no thread and no waiting.

namespace jobq {
namespace {

class FakeKeepers final : public Keepers {
 public:
  void run(const RunId& run, const RunOrder& order) override {
    if (is_broken) {
      throw std::runtime_error("cannot fork");
    }
    running[run] = order;
    ++starts;
    listener().started(run, {.pid = no_such_pid});
  }

  void stop(const RunId& run, const StopOrder& order) override { stops[run] = order; }

  void emit(const RunId& run, const std::string& line) const {
    File::open(running.at(run).events, O_WRONLY | O_APPEND | O_CREAT).write(line + "\n");
  }

  void end(const RunId& run, Exit exit) {
    running.erase(run);
    listener().ended(run, std::move(exit));
  }

  static constexpr int no_such_pid = 1 << 30;
  std::map<RunId, RunOrder> running;
  std::map<RunId, StopOrder> stops;
  int starts = 0;
  bool is_broken = false;
};

class LossyLink final : public Link {
 public:
  enum class Loss : std::uint8_t { none, requests, replies };

  explicit LossyLink(Store& store) : store_(store), exchange_(store) {}

  Reply exchange(const Request& request) override {
    Reply reply = loss == Loss::requests ? Reply() : exchange_.exchange(request);
    if (loss != Loss::none) {
      throw std::runtime_error("the line is down");
    }
    return reply;
  }

  [[nodiscard]] std::unique_ptr<Link> open_another() const override {
    return std::make_unique<LossyLink>(store_);
  }
  std::string queue_id() override { return store_.id(); }
  std::string copy_name() override { return ""; }
  fs::path storage_root() override { return store_.storage_root(); }
  WorkerId join(const Hello& hello) override { return exchange_.join(hello); }
  void empty_trash() override { jobq::empty_trash(store_); }
  std::optional<int> bell() override { return std::nullopt; }
  void clear_bell() override {}

  Loss loss = Loss::none;

 private:
  Store& store_;
  Exchange exchange_;
};

class WorkerTest : public QueueTest {
 protected:
  WorkerTest() { spdlog::set_level(spdlog::level::off); }

  void start(const WorkerOptions& options = {}) {
    worker.emplace(loop, keepers, site, workplace, gpus, options);
    worker->start();
    loop.run();
  }

  void end(const RunId& run, Exit exit) {
    keepers.end(run, std::move(exit));
    loop.pass(1s);
  }

  const RunId first{.task = 1, .attempt = 1};
  ManualLoop loop{clock};
  FakeKeepers keepers;
  std::shared_ptr<LossyLink> link = std::make_shared<LossyLink>(store);
  Site site{.link = link, .storage = store.storage(), .spools = store.paths().spools()};
  WorkerId id = link->join({.name = "real", .capacity = {.cpus = 2}});
  Workplace workplace{
      .worker = id, .storage = site.storage, .spool = Spool::create(site.spools, id)};
  GpuSet gpus{std::vector<std::string>(), {}, clock};
  std::optional<Worker> worker;
};

TEST_F(WorkerTest, RunsAsManyAsFitAndLeavesWhenIdle) {
  add_all({{}, {}, {}});
  start({.until_idle = true});
  EXPECT_EQ(keepers.running.size(), 2);

  for (const TaskId task : {1, 2, 3}) {
    EXPECT_FALSE(loop.has_stopped());
    end({.task = task, .attempt = 1}, {.code = 0});
  }

  EXPECT_THAT(texts("SELECT DISTINCT state AS v FROM tasks"), ElementsAre("succeeded"));
  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, LostRepliesRepeatNoStartAndNoEvent) {
  add();
  link->loss = LossyLink::Loss::replies;
  start();
  loop.pass(1s);
  link->loss = LossyLink::Loss::none;
  loop.pass(1s);

  link->loss = LossyLink::Loss::replies;
  keepers.emit(first, R"({"metrics": {"loss": 1}, "step": 1})");
  loop.pass(1s);
  end(first, {.code = 0});
  link->loss = LossyLink::Loss::none;
  loop.pass(1s);

  EXPECT_EQ(keepers.starts, 1);
  EXPECT_THAT(texts("SELECT name AS v FROM metrics"), ElementsAre("loss"));
  EXPECT_THAT(outcomes(1), ElementsAre("succeeded"));
}

TEST_F(WorkerTest, ASignalGivesTasksTheirGraceAndASecondOneKillsThem) {
  add();
  start();

  loop.signal();
  loop.signal();  // As `timeout` sends it, at once.
  EXPECT_FALSE(keepers.stops.at(first).at_once);
  loop.pass(1s);
  loop.signal();
  EXPECT_TRUE(keepers.stops.at(first).at_once);

  end(first, {.signal = 9, .intervention = Outcome::stopped});
  EXPECT_THAT(outcomes(1), ElementsAre("stopped"));
  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, AStoppedWorkerWaitsForASilentQueueOnlyUntilAfterTheGrace) {
  add({.policy = {.grace = 60s}});
  start();
  link->loss = LossyLink::Loss::requests;
  loop.signal();
  end(first, {.code = 143, .intervention = Outcome::stopped});

  loop.pass(75s);
  EXPECT_FALSE(loop.has_stopped());
  loop.pass(10s);
  EXPECT_TRUE(loop.has_stopped());
}

TEST_F(WorkerTest, AfterItCouldNotStartATaskItTakesNoneForAWhile) {
  add();
  keepers.is_broken = true;
  start();
  keepers.is_broken = false;

  loop.pass(29s);
  EXPECT_THAT(outcomes(1), ElementsAre("lost"));
  loop.pass(2s);
  EXPECT_EQ(keepers.starts, 1);
}

TEST_F(WorkerTest, ARunThatWasGivenToAnotherIsKilledAtOnce) {
  add();
  start();
  link->loss = LossyLink::Loss::requests;
  PaperWorker other(store);
  while (other.claim().empty()) {
    loop.pass(5s);
  }

  link->loss = LossyLink::Loss::none;
  loop.pass(1s);

  EXPECT_TRUE(keepers.stops.at(first).at_once);
  end(first, {.code = 0});
  EXPECT_THAT(outcomes(1), ElementsAre("lost", ""));
}

TEST_F(WorkerTest, RanksStartTogetherAndOneFailureStopsTheOther) {
  add({.needs = {.ranks = 2}});
  start();
  const RunId second{.task = 1, .attempt = 1, .rank = 1};
  EXPECT_EQ(keepers.running.at(second).environment.at("WORLD_SIZE"), "2");

  end(first, {.code = 1, .stderr_end = "no data\n"});
  EXPECT_FALSE(keepers.stops.at(second).at_once);
  end(second, {.signal = 15, .intervention = Outcome::cancelled});

  EXPECT_EQ(field(1, "error"), "rank 0: exit code 1: no data");
}

TEST_F(WorkerTest, ASkippedTasksLastLineIsTheReasonWhateverItHolds) {
  add({.skip_code = 77});
  start();

  end(first, {.code = 77, .stderr_end = "looking\nnothing new: 0 rows\n"});

  EXPECT_EQ(field(1, "state || ' ' || error"), "skipped nothing new: 0 rows");
}

TEST_F(WorkerTest, OneWhoseSpoolIsPurgedLetsItsTasksEndAndAsksForASuccessor) {
  add();
  start();
  fs::remove(workplace.spool.no_inputs());
  loop.pass(10s);
  EXPECT_THAT(keepers.stops, IsEmpty());

  end(first, {.code = 0});

  EXPECT_EQ(state(1), "succeeded");
  EXPECT_TRUE(loop.has_stopped());
  EXPECT_TRUE(worker->wants_a_successor());
}

}  // namespace
}  // namespace jobq
