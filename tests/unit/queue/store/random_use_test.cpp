#include <list>
#include <random>

#include "queue/store/upkeep/prune.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

/// Users and workers do things in a random order, with replies lost and requests repeated.
class RandomUseTest : public QueueTest, public testing::WithParamInterface<unsigned> {
 protected:
  RandomUseTest() {
    store.database().run_script("PRAGMA synchronous = OFF");
    for (const int cpus : {1, 2, 3}) {
      workers.emplace_back(store, Capacity{.cpus = cpus});
    }
  }

  int below(std::size_t limit) { return static_cast<int>(random() % limit); }

  std::vector<TaskId> some_tasks(int most) {
    const std::vector<TaskId> all = store.database().integers("SELECT id FROM jq_task");
    std::vector<TaskId> some;
    std::ranges::sample(all, std::back_inserter(some), 1 + below(most), random);
    return some;
  }

  TaskSpec some_spec() {
    TaskSpec spec{.group = below(3) == 0 ? "limited" : "",
                  .priority = below(3),
                  .delay = below(5) == 0 ? 3s : 0s,
                  .needs = {.cpus = 1 + below(3)},
                  .policy = {.retries = below(2)},
                  .retention = {.keep = 1}};
    if (!spec.group.empty()) {
      spec.limit = 2;  // A group's limit is pruned with its last task.
    }
    if (below(3) == 0) {
      spec.needs = {.ranks = 1 + below(6)};
    }
    if (below(2) == 0) {
      for (const TaskId task : some_tasks(3)) {
        spec.dependencies.push_back(after(task, static_cast<DependencyKind>(below(3))));
      }
    }
    return runnable(spec);
  }

  /// A child may depend on a task that follows its parent, and then not all three can be retried.
  void retry(const Selection& selection) {
    try {
      retry_tasks(store, selection, {.fresh = below(2) == 0, .succeeded = true});
    } catch (const UsageError& refusal) {
      EXPECT_THAT(refusal.what(), HasSubstr("in a cycle"));
    }
  }

  void user_acts() {
    const Selection selection{.ids = some_tasks(4)};
    switch (selection.ids.empty() ? -1 : below(10)) {
      case 0:
        cancel_tasks(store, selection);
        break;
      case 1:
      case 2:
        retry(selection);
        break;
      case 3:
        hold_tasks(store, selection);
        break;
      case 4:
        release_tasks(store, {});
        break;
      case 5:
        prune_tasks(store, selection, {});
        break;
      default:
        add(some_spec());
    }
  }

  void rank_acts(PaperWorker& worker, protocol::RunReport& rank) {
    rank.rank_status.ready |= below(2) == 0;
    if (rank.pid && below(2) == 0) {
      const int number = ++parts[rank.id];
      const std::string path = storage::Storage::checkpoint(rank.id, worker.offset + 1);
      fs::create_directories(store.storage().resolve(path));
      write_file(store.storage().resolve(path) / std::to_string(rank.id.rank), "");
      rank.events.push_back({.offset = ++worker.offset,
                             .what = protocol::CheckpointEvent{.path = path, .part = number}});
    }
    if (below(rank.pid ? 3 : 20) == 0) {
      rank.end = {.outcome = static_cast<Outcome>(rank.pid && below(3) > 0 ? 0 : below(8)),
                  .children = {some_spec()}};
    }
  }

  void worker_acts(PaperWorker& worker) {
    worker.is_fetching = below(4) == 0;
    for (auto& [run, rank] : worker.ranks) {
      if (!rank.end) {
        rank_acts(worker, rank);
      }
    }
    for (auto& [task, report] : worker.held) {
      if (!report.end && below(3) == 0) {
        checkpoint(worker, task);
      }
      if (!report.end && below(2) == 0) {
        worker.end(task, static_cast<Outcome>(below(2) == 0 ? 0 : below(8)), {some_spec()});
      }
    }
    const protocol::Request request = worker.next_request();
    const protocol::Reply reply = worker.queue.exchange(request);
    if (below(4) == 0) {
      const std::vector<std::string> before = everything();
      worker.queue.exchange(request);
      ASSERT_EQ(everything(), before);
    }
    if (below(5) > 0) {
      worker.accept(reply);
    }
  }

  std::vector<std::string> everything() {
    return texts(R"sql(
        SELECT id || state || attempts AS v FROM tasks
        UNION ALL SELECT count(*) FROM events UNION ALL SELECT path FROM checkpoints)sql");
  }

  void check() {
    ASSERT_THAT(broken_invariants(), IsEmpty());
    ASSERT_THAT(texts(R"sql(SELECT count(*) AS v FROM tasks
                            WHERE group_name = 'limited' AND state = 'running' HAVING v > 2)sql"),
                IsEmpty());
    for (const std::string& path : texts("SELECT path AS v FROM checkpoints")) {
      ASSERT_TRUE(fs::exists(path)) << path;
    }
    for (Rows row = store.database().query(
             "SELECT path, ranks FROM checkpoints JOIN tasks AS t ON t.id = task WHERE ranks > 0");
         row.next();) {
      ASSERT_EQ(std::distance(fs::directory_iterator(row.text("path")), {}), row.small("ranks"));
    }
  }

  std::mt19937 random{GetParam()};
  std::list<PaperWorker> workers;
  std::map<RunId, int> parts;
};

void work_faultlessly(PaperWorker& worker) {
  for (const auto& [task, report] : worker.held) {
    worker.end(task, Outcome::succeeded);
  }
  for (auto& [run, rank] : worker.ranks) {
    rank.rank_status.ready = true;
    rank.end = rank.pid ? std::optional(protocol::RunEnd{.outcome = Outcome::succeeded}) : rank.end;
  }
  for (const protocol::Stop& stop : worker.exchange().stops) {
    if (worker.ranks.contains(stop.id)) {
      worker.ranks.at(stop.id).end = {.outcome = Outcome::cancelled};
    }
  }
}

TEST_P(RandomUseTest, InvariantsHoldAndAllWorkEndsWhenTheTroubleStops) {
  add({.group = "limited", .limit = 2});
  for (int step = 0; step < 400; ++step) {
    clock.advance(2s);
    // One worker is silent for long stretches, and so is given up and comes back.
    PaperWorker& worker = *std::next(workers.begin(), below(step / 80 % 2 == 0 ? 3 : 2));
    below(2) == 0 ? user_acts() : worker_acts(worker);
    ASSERT_NO_FATAL_FAILURE(check()) << "at step " << step;
  }

  release_tasks(store, {});
  const std::string unfinished = "SELECT id AS v FROM tasks WHERE finished_at IS NULL";
  for (int round = 0; round < 500 && !texts(unfinished).empty(); ++round) {
    clock.advance(2s);
    for (PaperWorker& worker : workers) {
      work_faultlessly(worker);
    }
  }
  EXPECT_THAT(texts(unfinished), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomUseTest, testing::Range(1U, 13U));

}  // namespace
}  // namespace jobq::store
