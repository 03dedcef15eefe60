#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "queue/store/runs/exchange.hpp"
#include "queue/store/tasks/batch.hpp"
#include "queue/store/tasks/control.hpp"
#include "tests/support/fake_clock.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A worker without processes: it holds what it is given until the test ends it.
class PaperWorker {
 public:
  explicit PaperWorker(store::Store& opened, Capacity capacity = {})
      : store(opened),
        queue(store),
        id(queue.join({.name = "paper", .capacity = std::move(capacity)})) {}

  protocol::Request next_request() {
    protocol::Request request{.worker = id, .sequence = ++sequence, .until_idle = true};
    for (const auto& [task, report] : held) {
      request.runs.push_back(report);
    }
    for (const auto& [run, report] : ranks) {
      request.runs.push_back(report);
    }
    return request;
  }

  void accept(const protocol::Reply& reply) {
    if (reply.has_trash) {
      store::empty_trash(store);
    }
    std::erase_if(held, [](const auto& entry) { return entry.second.end.has_value(); });
    for (auto& [task, report] : held) {
      report.events.clear();
    }
    std::erase_if(ranks, [](const auto& entry) { return entry.second.end.has_value(); });
    for (auto& [run, report] : ranks) {
      report.events.clear();
    }
    for (const protocol::Start& start : reply.starts) {
      if (start.needs.ranks == 0) {
        held[start.id.task] = {.id = start.id};
      } else {
        ranks[start.id] = {.id = start.id, .rank_status = {.ready = !is_fetching, .port = 20000}};
      }
    }
    for (const protocol::Launch& launch : reply.launches) {
      ranks.at(launch.id).pid = 1;
    }
  }

  protocol::Reply exchange() {
    protocol::Reply reply = queue.exchange(next_request());
    accept(reply);
    return reply;
  }

  /// Makes an exchange, and returns the tasks that it started.
  std::vector<TaskId> claim() {
    std::vector<TaskId> tasks;
    for (const protocol::Start& start : exchange().starts) {
      tasks.push_back(start.id.task);
    }
    return tasks;
  }

  void emit(TaskId task, decltype(protocol::TaskEvent::what) what) {
    held.at(task).events.push_back({.offset = ++offset, .what = std::move(what)});
  }

  void end(TaskId task, Outcome outcome, std::vector<TaskSpec> children = {}) {
    held.at(task).end = {.outcome = outcome,
                         .error = outcome == Outcome::failed ? "exit code 1" : "",
                         .children = std::move(children)};
  }

  /// Ends a task, and returns those that start in its place.
  std::vector<TaskId> finish(TaskId task, Outcome outcome = Outcome::succeeded) {
    end(task, outcome);
    return claim();
  }

  store::Store& store;
  store::Exchange queue;
  WorkerId id;
  std::int64_t sequence = 0;
  std::int64_t offset = 0;
  std::map<TaskId, protocol::RunReport> held;
  /// Of tasks with `--ranks`. One has a pid once it is launched.
  std::map<RunId, protocol::RunReport> ranks;
  /// Ranks that it is given are not ready at once.
  bool is_fetching = false;
};

inline TaskSpec runnable(TaskSpec spec = {}) {
  if (spec.program.command.empty()) {
    spec.program.command = {"true"};
  }
  return spec;
}

inline Dependency after(decltype(Dependency::on) task,
                        DependencyKind kind = DependencyKind::after) {
  return {.kind = kind, .on = std::move(task)};
}

/// A real queue with a fake clock, whose invariants are checked when the test ends.
class QueueTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(broken_invariants(), IsEmpty()); }

  std::vector<TaskId> add_all(const std::vector<TaskSpec>& specs) {
    return store::enqueue(store, origin, [&](const store::TaskSink& sink) {
      for (std::size_t index = 0; index < specs.size(); ++index) {
        sink(runnable(specs[index]), index + 1);
      }
    });
  }

  TaskId add(const TaskSpec& spec = {}) { return add_all({spec}).at(0); }

  std::string refused(const std::vector<TaskSpec>& specs) {
    return refusal_as<UsageError>([&] { add_all(specs); });
  }

  /// The column `v` of each row, as text.
  std::vector<std::string> texts(const std::string& sql) {
    std::vector<std::string> values;
    for (store::Rows row = store.database().query(sql); row.next();) {
      values.push_back(row.text("v"));
    }
    return values;
  }

  std::string field(TaskId task, const std::string& column) {
    return texts("SELECT " + column + " AS v FROM tasks WHERE id = " + std::to_string(task)).at(0);
  }

  std::string state(TaskId task) { return field(task, "state"); }

  std::vector<std::string> outcomes(TaskId task) {
    return texts("SELECT outcome AS v FROM attempts WHERE task = " + std::to_string(task));
  }

  /// Makes the folder too, and returns its path.
  fs::path checkpoint(PaperWorker& worker, TaskId task, Metrics metrics = {}) {
    const std::string path =
        storage::Storage::checkpoint(worker.held.at(task).id, worker.offset + 1);
    fs::create_directories(store.storage().resolve(path));
    worker.emit(task, protocol::CheckpointEvent{.path = path, .metrics = std::move(metrics)});
    return store.storage().resolve(path);
  }

  std::vector<std::string> broken_invariants() {
    return texts(R"sql(
        SELECT 'tally of ' || state AS v FROM jq_tally AS s
        WHERE tasks <> (SELECT count(*) FROM jq_task AS t WHERE t.state = s.state)
        UNION ALL
        SELECT 'open runs of ' || id FROM jq_task AS t
        WHERE (state = 'running') <> EXISTS (
          SELECT 1 FROM jq_run AS r WHERE task = id AND outcome IS NULL AND r.attempt = t.attempt)
        UNION ALL
        SELECT 'ranks of ' || task FROM jq_run JOIN jq_class AS c ON c.id = class
        GROUP BY task, attempt HAVING count(*) <> max(ranks, 1) OR max(rank) <> count(*) - 1
        UNION ALL
        SELECT 'gang of ' || task FROM jq_run JOIN jq_class AS c ON c.id = class
        WHERE outcome IS NULL AND (ranks > 0) <> ((task, attempt) IN (SELECT task, attempt FROM jq_gang))
        UNION ALL
        SELECT 'stale gang of ' || task FROM jq_gang JOIN jq_task ON id = task
        WHERE state <> 'running'
        UNION ALL
        SELECT 'a rank ran before all were ready in ' || task FROM jq_run
        GROUP BY task, attempt HAVING count(*) > 1 AND count(pid) > 0 AND NOT min(is_ready)
        UNION ALL
        SELECT 'success without all ranks of ' || id FROM jq_task AS t
        JOIN jq_run AS r ON task = id AND r.attempt = t.attempt
        WHERE state = 'succeeded' AND outcome <> 'succeeded'
        UNION ALL
        SELECT 'stale open run of ' || task FROM jq_run AS r JOIN jq_task AS t ON id = task
        WHERE outcome IS NULL AND r.attempt <> t.attempt
        UNION ALL
        SELECT 'children of ' || id FROM jq_task AS t
        WHERE live_children <> (
          SELECT iif(t.wake_steps IS NULL, count(*), count(*) > 0 AND t.live_children) FROM jq_task
          WHERE parent = t.id AND finished_at_ms IS NULL)
        UNION ALL
        SELECT 'unmet of ' || id FROM jq_task AS t
        WHERE started_at_ms IS NULL AND finished_at_ms IS NULL AND unmet <> (
          SELECT count(*) FILTER (WHERE kind = 'after' AND d.state IS NOT 'succeeded')
               + count(*) FILTER (WHERE kind = 'after-any' AND d.finished_at_ms IS NULL)
               + coalesce(1 - max(d.state = 'failed') FILTER (WHERE kind = 'after-failure'), 0)
          FROM jq_dependency LEFT JOIN jq_task AS d ON d.id = depends_on WHERE task = t.id)
        UNION ALL
        SELECT 'nothing holds back ' || id FROM jq_task
        WHERE state = 'waiting' AND unmet = 0 AND live_children = 0 AND not_before_ms IS NULL
        UNION ALL
        SELECT 'failures of ' || id FROM jq_task WHERE failures > retries + 1
        UNION ALL
        SELECT 'no cause for a rerun of ' || id FROM jq_task AS t
        WHERE attempt > 1 + (SELECT count(*) FROM jq_event WHERE task = t.id AND kind = 'requeued')
          AND class NOT IN (SELECT id FROM jq_class WHERE cpus = 0)
        UNION ALL
        SELECT 'pin of ' || holder FROM jq_pin
        WHERE holder NOT IN (SELECT id FROM jq_task WHERE state = 'running')
        UNION ALL
        SELECT 'CPUs of worker ' || id FROM jq_worker AS w
        WHERE cpus < (SELECT total(c.cpus) FROM jq_run JOIN jq_class AS c ON c.id = class
                      WHERE worker = w.id AND outcome IS NULL)
        UNION ALL
        SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok')sql");
  }

  ScratchFolder folder;
  FakeClock clock;
  store::Store store{storage::QueuePaths(folder / "queue.db"), {}, clock};
  Origin origin{.cwd = "/home/project", .environment = {{"TOKEN", "secret"}}};
};

}  // namespace jobq
