#include <list>

#include "queue/store/runs/gangs.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

Capacity with_gpus(int count) {
  Capacity capacity{.cpus = 8};
  for (int index = 0; index < count; ++index) {
    capacity.gpus.push_back({.id = std::to_string(index)});
  }
  return capacity;
}

class RanksTest : public QueueTest {
 protected:
  /// On a host of its own, and known to the others.
  PaperWorker& join(Capacity capacity = {}) {
    PaperWorker& worker = workers.emplace_back(store, std::move(capacity));
    store.database().run(
        "UPDATE jq_worker SET host = 'host' || id, address = '10.0.0.' || id WHERE id = :id",
        {{":id", worker.id}});
    worker.exchange();
    return worker;
  }

  /// All exchange until nothing changes. Ranks that are told to stop do so.
  void settle() {
    for (int round = 0; round < 4; ++round) {
      for (PaperWorker& worker : workers) {
        const protocol::Reply reply = worker.exchange();
        launches.insert(launches.end(), reply.launches.begin(), reply.launches.end());
        for (const protocol::Stop& stop : reply.stops) {
          worker.ranks.at(stop.id).end = {.outcome = Outcome::cancelled};
        }
      }
    }
  }

  /// Task 1, launched on two workers.
  void start_pair(TaskSpec spec = {}) {
    join();
    join();
    spec.needs.ranks = 2;
    add(spec);
    settle();
  }

  PaperWorker& holder(int number) { return *std::next(workers.begin(), number); }
  protocol::RunReport& rank(int number) { return holder(number).ranks.begin()->second; }

  void end(int number, protocol::RunEnd end) {
    rank(number).end = std::move(end);
    holder(number).exchange();
  }

  void emit(int number, decltype(protocol::TaskEvent::what) what) {
    rank(number).events.push_back({.offset = ++holder(number).offset, .what = std::move(what)});
    holder(number).exchange();
  }

  fs::path stage(int number, const std::string& file) {
    const fs::path staged = store.storage().resolve(
        storage::Storage::checkpoint(rank(number).id, holder(number).offset + 1));
    fs::create_directories((staged / file).parent_path());
    write_file(staged / file, "of rank " + std::to_string(number));
    return staged;
  }

  void save_part(int number, int part, std::int64_t step, const std::string& file = "") {
    const fs::path staged = stage(number, file.empty() ? std::to_string(number) : file);
    emit(number,
         protocol::CheckpointEvent{.path = staged.lexically_relative(store.storage().folder()),
                                   .step = step,
                                   .part = part});
  }

  std::vector<std::string> seats(TaskId task) {
    return texts(
        "SELECT worker || ':' || local_rank || coalesce(':' || gpus, '') AS v FROM attempts "
        "WHERE outcome IS NULL AND task = " +
        std::to_string(task) + " ORDER BY rank");
  }

  std::vector<std::string> checkpoint_folders() {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(store.storage().resolve("checkpoints/1"))) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  std::string requeued() { return texts("SELECT detail AS v FROM events WHERE task = 1").at(0); }

  std::list<PaperWorker> workers;
  std::vector<protocol::Launch> launches;
};

TEST_F(RanksTest, GoToAsFewWorkersAsFit) {
  join({.cpus = 1});
  join({.cpus = 2});
  join({.cpus = 4});
  add({.needs = {.ranks = 3}});
  settle();
  EXPECT_THAT(seats(1), ElementsAre("3:0", "3:1", "3:2"));
  EXPECT_EQ(launches.at(0).master_address, "127.0.0.1");

  add({.needs = {.ranks = 3}});
  settle();
  EXPECT_THAT(seats(2), ElementsAre("1:0", "2:0", "2:1"));
}

TEST_F(RanksTest, AreLaunchedOnlyWhenAllAreReadyHoweverLongThatTakes) {
  join(with_gpus(1));
  PaperWorker& slow = join(with_gpus(2));
  slow.is_fetching = true;
  add({.needs = {.gpu_millis = whole_gpu, .ranks = 3}});
  for (int turn = 0; turn < 30; ++turn) {
    settle();
    clock.advance(5s);
  }
  ASSERT_THAT(launches, IsEmpty());

  for (auto& [run, report] : slow.ranks) {
    report.rank_status.ready = true;
  }
  settle();
  const protocol::Launch last = *std::ranges::find(launches, RunId{1, 1, 2}, &protocol::Launch::id);
  EXPECT_EQ(launches.size(), 3);
  EXPECT_EQ(std::tuple(last.local_rank, last.local_ranks, last.node, last.nodes),
            std::tuple(1, 2, 1, 2));
  EXPECT_THAT(last.gpus, ElementsAre("0", "1"));
  EXPECT_EQ(std::tuple(last.address, last.master_address, last.master_port),
            std::tuple("10.0.0.2", "10.0.0.1", 20000));
}

TEST_F(RanksTest, SharesOfAGpuSpreadOverTheDevicesFirst) {
  join(with_gpus(2));
  add({.needs = {.gpu_millis = 250, .ranks = 3}});
  settle();
  EXPECT_THAT(seats(1), ElementsAre("1:0:0", "1:1:1", "1:2:0"));
}

TEST_F(RanksTest, SilentPausedAndDrainingWorkersTakeNone) {
  join();
  clock.advance(20s);
  PaperWorker& paused = join();
  protocol::Request request = paused.next_request();
  request.paused = "its disk is full";
  paused.queue.exchange(request);
  set_draining(store, {join().id}, true);
  PaperWorker& able = join();
  add({.needs = {.ranks = 2}});
  const TaskId small = add();
  EXPECT_THAT(able.claim(), ElementsAre(small));  // Nor is room kept for them.
}

TEST_F(RanksTest, AWorkerThatMissesTheDeadlineCostsNoRetry) {
  PaperWorker& first = join();
  join();
  add({.needs = {.ranks = 2}});
  first.exchange();
  clock.advance(start_deadline + 1s);
  EXPECT_TRUE(first.exchange().stops.at(0).stale);
  EXPECT_EQ(state(1), "ready");
  EXPECT_THAT(requeued(), HasSubstr("rank 1: its worker paper did not take it up within 30"));
}

TEST_F(RanksTest, AGpuThatTurnsOutToBeTakenIsExchanged) {
  PaperWorker& first = join(with_gpus(1));
  PaperWorker& second = join(with_gpus(2));
  add({.needs = {.cpus = 8, .gpu_millis = whole_gpu, .ranks = 2}});
  first.exchange();
  ASSERT_THAT(seats(1), ElementsAre("1:0:0", "2:0:0"));

  protocol::Request request = second.next_request();
  request.unavailable_gpus = {"0"};
  second.queue.exchange(request);
  EXPECT_THAT(requeued(), HasSubstr("found GPU 0 in other hands; no retry used"));
  EXPECT_THAT(seats(1), ElementsAre("1:0:0", "2:0:1"));
  EXPECT_FALSE(std::ranges::count(first.claim(), 1));  // Not while its stale run holds the GPU.
}

TEST_F(RanksTest, TwoWorkersWithTheSameGpuDoNotBothGiveIt) {
  workers.emplace_back(store, with_gpus(1));
  workers.emplace_back(store, with_gpus(1));
  add({.needs = {.gpu_millis = whole_gpu, .ranks = 2}});
  settle();
  EXPECT_EQ(field(1, "attempts"), "0");
}

TEST_F(RanksTest, RoomIsKeptOnEveryWorkerThatTheyNeedAndTheFirstInLineGetsIt) {
  PaperWorker& first = join({.cpus = 2});
  PaperWorker& second = join({.cpus = 2});
  add_all(std::vector<TaskSpec>(4));
  settle();
  const TaskId later = add({.needs = {.ranks = 3}});
  add_all(std::vector<TaskSpec>(20));
  EXPECT_THAT(first.finish(1), IsEmpty());
  const TaskId urgent = add({.priority = 1, .needs = {.ranks = 4}});
  EXPECT_THAT(second.finish(3), IsEmpty());
  EXPECT_THAT(second.finish(4), IsEmpty());  // There is room for three now.
  EXPECT_THAT(first.finish(2), ElementsAre(urgent, urgent));
  EXPECT_EQ(state(later), "ready");
}

TEST_F(RanksTest, WorkersThatTheyDoNotNeedGoOnWorking) {
  for (int count = 0; count < 3; ++count) {
    join({.cpus = 2});
  }
  add_all(std::vector<TaskSpec>(6));
  settle();
  add({.needs = {.cpus = 2, .ranks = 2}});
  const TaskId small = add();
  settle();
  EXPECT_THAT(holder(2).finish(5), ElementsAre(small));
}

TEST_F(RanksTest, IdleWorkersWaitForWhatTheyCanRunTogether) {
  add({.delay = 1h, .needs = {.ranks = 2}});
  PaperWorker& first = join();
  EXPECT_FALSE(first.exchange().idle);  // Another may be about to join.
  clock.advance(11s);
  EXPECT_TRUE(first.exchange().idle);
  join();
  EXPECT_FALSE(first.exchange().idle);
}

TEST_F(RanksTest, OneFailureStopsTheOthersAndCountsOnceWhenAllAreGone) {
  start_pair({.policy = {.retries = 1}});
  end(1, {.outcome = Outcome::failed, .error = "exit code 3"});
  EXPECT_EQ(state(1), "running");
  EXPECT_FALSE(holder(1).exchange().idle);
  settle();
  EXPECT_THAT(outcomes(1), ElementsAre("stopped", "failed"));
  EXPECT_THAT(requeued(), HasSubstr("rank 1: exit code 3; retry 1 of 1"));
}

TEST_F(RanksTest, TheEarliestFailureIsNamedWhicheverIsReportedFirst) {
  start_pair();
  end(0, {.outcome = Outcome::failed, .error = "second", .at = clock.now() - 1s});
  end(1, {.outcome = Outcome::failed, .error = "first", .at = clock.now() - 2s});
  EXPECT_EQ(field(1, "error"), "rank 1: first");
}

TEST_F(RanksTest, ARankThatOnlyLostItsPeerIsNotBlamed) {
  start_pair();
  end(0, {.outcome = Outcome::failed, .error = "Connection closed by peer"});
  EXPECT_THAT(holder(1).exchange().stops, IsEmpty());
  clock.advance(1s);
  end(1, {.outcome = Outcome::failed, .error = "ValueError"});
  EXPECT_EQ(field(1, "error"), "rank 1: ValueError");
}

TEST_F(RanksTest, TheOnlyRankThatDidNotGiveUpWaitingIsNamed) {
  start_pair();
  end(0, {.outcome = Outcome::failed, .error = "Timed out waiting"});
  clock.advance(5s);
  settle();
  EXPECT_EQ(field(1, "error"), "rank 0 (only rank 1 was still running): Timed out waiting");
}

TEST_F(RanksTest, AFailureForWantOfALostRankUsesNoRetry) {
  start_pair();
  end(0, {.outcome = Outcome::failed, .error = "exit code 1"});
  holder(0).queue.exchange({.worker = holder(1).id, .leaving = true});
  EXPECT_THAT(requeued(), HasSubstr("lost: rank 1: its worker paper died; no retry used"));
}

TEST_F(RanksTest, AWorkerThatIsStoppingHasTheOthersAskedAtOnce) {
  start_pair();
  rank(1).rank_status.stopping = true;
  holder(1).exchange();
  EXPECT_EQ(holder(0).exchange().stops.size(), 1);
}

TEST_F(RanksTest, ARankThatHeardOfTheStopFromAnotherHasNotFailed) {
  start_pair();
  set_draining(store, {holder(1).id}, true);
  end(0, {.outcome = Outcome::failed, .exit_code = 143, .error = "exit code 143"});
  end(1, {.outcome = Outcome::stopped, .error = "its worker was stopped"});
  EXPECT_THAT(outcomes(1), ElementsAre("stopped", "stopped"));
  EXPECT_THAT(requeued(), HasSubstr("rank 1: its worker was stopped; no retry used"));
}

TEST_F(RanksTest, ACancelWaitsForAllButNotForRanksThatNeverStarted) {
  start_pair();
  cancel_tasks(store, {.ids = {1}});
  end(0, {.outcome = Outcome::succeeded});
  EXPECT_EQ(state(1), "running");
  settle();
  EXPECT_EQ(state(1), "cancelled");

  add({.needs = {.ranks = 2}});
  holder(0).exchange();
  cancel_tasks(store, {.ids = {2}});
  holder(0).exchange();
  EXPECT_THAT(outcomes(2), ElementsAre("cancelled", "cancelled"));
  EXPECT_EQ(state(2), "cancelled");
}

TEST_F(RanksTest, ASilentWorkerGetsThemBackOnlyIfItHadThemAll) {
  PaperWorker& silent = join({.cpus = 3});
  PaperWorker& watcher = join();
  add({.needs = {.ranks = 2}});
  add({.needs = {.ranks = 2}});
  settle();
  for (int turn = 0; turn < 14; ++turn) {
    clock.advance(5s);
    for (const protocol::Stop& stop : watcher.exchange().stops) {
      watcher.ranks.at(stop.id).end = {.outcome = Outcome::cancelled};
    }
  }
  watcher.exchange();
  ASSERT_THAT(outcomes(1), ElementsAre("lost", "lost"));
  ASSERT_THAT(outcomes(2), ElementsAre("lost", "stopped"));

  const protocol::Reply reply = silent.exchange();
  ASSERT_EQ(reply.stops.size(), 1);
  EXPECT_EQ(reply.stops[0].id.task, 2);
  EXPECT_THAT(seats(1), ElementsAre("1:0", "1:1"));
  EXPECT_EQ(field(1, "attempts"), "1");
}

TEST_F(RanksTest, ASpawnCountsOnlyWhenAllHaveEndedWell) {
  start_pair({.policy = {.retries = 1, .backoff = 0s}});
  const protocol::RunEnd spawn{.outcome = Outcome::spawned,
                               .children = {runnable({.name = "child", .hold = true})}};
  end(0, spawn);
  end(1, {.outcome = Outcome::failed, .error = "exit code 1"});
  settle();
  end(0, spawn);
  ASSERT_THAT(texts("SELECT id AS v FROM tasks"), ElementsAre("1"));
  end(1, {.outcome = Outcome::succeeded});
  EXPECT_EQ(field(2, "name || parent"), "child1");
  EXPECT_EQ(state(1), "waiting");
}

TEST_F(RanksTest, AllGetTheSameCheckpointThoughANewerComesBetweenTheirStarts) {
  PaperWorker& first = join({.cpus = 2});
  PaperWorker& second = join();
  const TaskId source = add({.retention = {.keep = 1}});
  first.exchange();
  const fs::path older = checkpoint(first, source);
  first.exchange();
  add({.from_checkpoint = source, .needs = {.ranks = 2}});
  first.exchange();
  checkpoint(first, source);
  first.exchange();
  EXPECT_EQ(store.storage().resolve(second.exchange().starts.at(0).checkpoint), older);
  EXPECT_TRUE(fs::exists(older));
}

TEST_F(RanksTest, ACheckpointExistsWhenAllPartsHaveArrivedAndTheRestAreCleared) {
  start_pair();
  save_part(0, 1, 10, "shards/0");
  save_part(0, 2, 20);
  emit(1, protocol::PartEvent{.number = 1, .step = 10});
  ASSERT_THAT(texts("SELECT path AS v FROM checkpoints"), IsEmpty());
  // As a crash between the joining and the commit would leave it.
  const fs::path whole = store.storage().resolve("checkpoints/1/1.all-1");
  fs::create_directories(whole / "left over");
  save_part(1, 1, 10, "shards/1");
  end(1, {.outcome = Outcome::lost, .error = "its keeper was killed"});
  end(0, {.outcome = Outcome::cancelled});

  EXPECT_THAT(texts("SELECT step || path AS v FROM checkpoints"),
              ElementsAre("10" + whole.string()));
  EXPECT_THAT(checkpoint_folders(), ElementsAre("1.all-1"));
  EXPECT_EQ(read_file(whole / "shards/0"), "of rank 0");
  EXPECT_EQ(read_file(whole / "shards/1"), "of rank 1");
  EXPECT_FALSE(fs::exists(whole / "left over"));
}

TEST_F(RanksTest, OnePartCannotWriteThroughAnothersLink) {
  start_pair();
  fs::create_directory(folder / "outside");
  fs::create_directory_symlink(folder / "outside", stage(0, "0") / "shards");
  save_part(0, 1, 10);
  save_part(1, 1, 10, "shards/1");
  settle();
  EXPECT_THAT(field(1, "error"), HasSubstr("rank 1: its part of the checkpoint of step 10 has "
                                           "'shards', and so has a lower rank's"));
  EXPECT_TRUE(fs::is_empty(folder / "outside"));
  EXPECT_THAT(checkpoint_folders(), IsEmpty());
}

TEST_F(RanksTest, ARankThatSkipsACheckpointIsNamed) {
  start_pair();
  save_part(1, 1, 20);
  save_part(0, 1, 10);
  settle();
  EXPECT_EQ(field(1, "error"),
            "rank 1: it did not add its part to the checkpoint of step 10, which rank 0 has saved, "
            "but went on to step 20");
  EXPECT_THAT(checkpoint_folders(), IsEmpty());
}

TEST_F(RanksTest, ARankThatHasLeftIsNamedWhenItsPartIsWanted) {
  start_pair();
  end(1, {.outcome = Outcome::succeeded});
  save_part(0, 1, 10);
  settle();
  EXPECT_THAT(field(1, "error"), HasSubstr("rank 1: it exited with 0 without adding its part"));
  EXPECT_THAT(outcomes(1), ElementsAre("stopped", "failed"));
}

TEST_F(RanksTest, ARankThatNeverAddsAPartIsNamedButNotOneWhosePartsAreOnTheirWay) {
  start_pair();
  for (int part = 1; part <= 20; ++part) {
    save_part(0, part, part);
    emit(1, protocol::PartEvent{.number = part, .step = part});
    clock.advance(10s);
    settle();
  }
  ASSERT_EQ(state(1), "running");
  for (int part = 21; part <= 26; ++part) {
    save_part(0, part, part);
    clock.advance(25s);
    settle();
  }
  EXPECT_THAT(field(1, "error"),
              HasSubstr("rank 1: it did not add its part to the checkpoint of step 21"));
}

TEST_F(RanksTest, ARankThatWasCutOffHasTimeToReportItsParts) {
  start_pair();
  for (int part = 1; part <= 5; ++part) {
    save_part(0, part, part);
  }
  clock.advance(2min);
  emit(1, protocol::MetricsEvent{.metrics = {{"loss", 1}}});  // The oldest of what it has spooled.
  emit(1, protocol::PartEvent{.number = 5, .step = 5});
  clock.advance(2min);
  settle();
  EXPECT_EQ(state(1), "running");
}

TEST_F(RanksTest, AStallNeedsFreshNewsOfAllRanks) {
  start_pair({.policy = {.stall = 10min}});
  rank(0).rank_status.idle_for = 10min;
  settle();
  clock.advance(30s);  // Rank 0's worker is cut off meanwhile.
  rank(1).rank_status.idle_for = 10min;
  EXPECT_THAT(holder(1).exchange().stops, IsEmpty());

  settle();
  EXPECT_EQ(state(1), "failed");
  EXPECT_THAT(field(1, "error"), HasSubstr("stalled: no rank printed"));
}

TEST_F(RanksTest, AStallCountsFromTheEndOfTheRankThatWasWaitedFor) {
  start_pair({.policy = {.stall = 10min}});
  rank(0).rank_status.idle_for = 10min;
  end(1, {.outcome = Outcome::succeeded});
  clock.advance(9min);
  settle();
  ASSERT_EQ(state(1), "running");
  clock.advance(1min);
  settle();
  EXPECT_EQ(state(1), "failed");
}

TEST_F(RanksTest, RankZeroMayGoOnAloneWhileItWorks) {
  start_pair();
  rank(0).rank_status.idle_for = 1min;  // It waited for rank 1, which is no fault.
  holder(0).exchange();
  end(1, {.outcome = Outcome::succeeded});
  settle();
  rank(0).rank_status.idle_for.reset();
  clock.advance(10h);
  settle();
  ASSERT_EQ(state(1), "running");

  rank(0).rank_status.idle_for = 1min;
  settle();
  EXPECT_THAT(field(1, "error"),
              HasSubstr("rank 1: it exited with 0, and rank 0 then did nothing"));
}

}  // namespace
}  // namespace jobq::store
