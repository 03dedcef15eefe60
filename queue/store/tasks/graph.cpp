#include "queue/store/tasks/graph.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "queue/model/waiting.hpp"
#include "queue/store/notify/notifications.hpp"

namespace jobq::store {
namespace {

struct Ending {
  TaskId task = 0;
  TaskState state = TaskState::skipped;
  std::string error;
  bool unneeded = false;
};

/// Tells `waiting` that a dependency has ended. Returns the task's skipping if that dooms it.
std::optional<Ending> hear(TaskId task, Waiting& waiting, DependencyKind kind,
                           const Ending& dependency) {
  const Waiting::Verdict verdict = waiting.end(kind, dependency.state, dependency.unneeded);
  if (verdict == Waiting::Verdict::possible) {
    return std::nullopt;
  }
  return Ending{.task = task,
                .error = kind == DependencyKind::after_failure
                             ? "not needed: none of its dependencies failed"
                             : "its dependency " + std::to_string(dependency.task) +
                                   (dependency.state == TaskState::failed ? " " : " was ") +
                                   std::string(name_of(dependency.state)),
                .unneeded = verdict == Waiting::Verdict::unneeded};
}

void save(Writer& writer, TaskId task, const Waiting& waiting) {
  writer.db.run(
      R"sql(
      UPDATE jq_task SET unmet = :unmet, may_yet_fail = :may_yet_fail WHERE id = :id)sql",
      {{":unmet", waiting.unmet}, {":may_yet_fail", waiting.may_yet_fail}, {":id", task}});
}

/// False if the task had ended already.
bool record(Writer& writer, const Ending& ending) {
  if (writer.db.run(R"sql(
      UPDATE OR FAIL jq_task
      SET state = :state, finished_at_ms = :now, error = :error, unneeded = :unneeded,
          was_held = (state = 'held' AND :state = 'skipped'),
          cancelling = 0, reclaimable = 0, not_before_ms = NULL
      WHERE id = :id AND finished_at_ms IS NULL)sql",
                    {{":state", ending.state},
                     {":now", writer.now()},
                     {":error", null_if_empty(ending.error)},
                     {":unneeded", ending.unneeded},
                     {":id", ending.task}}) == 0) {
    return false;
  }
  writer.wake_waiters = true;
  announce_end(writer, ending.task, ending.state, ending.error);
  // RETURNING would make a temporary table each time, which costs more than this look.
  if (const std::optional<TaskId> parent =
          writer.db.integer("SELECT parent FROM jq_task WHERE id = :id", {{":id", ending.task}})) {
    writer.db.run(R"sql(
        UPDATE jq_task
        SET live_children = iif(wake_steps IS NULL, live_children - 1, 0), has_news = 1,
            child_ended_at_ms = iif(wake_steps IS NULL, NULL, :now)
        WHERE id = :id)sql",
                  {{":now", writer.now()}, {":id", *parent}});
    advance(writer, *parent);
  }
  return true;
}

void tell_dependants(Writer& writer, const Ending& ending, std::deque<Ending>& doomed) {
  for (Rows edge = writer.db.query("SELECT task, kind FROM jq_dependency WHERE depends_on = :id",
                                   {{":id", ending.task}});
       edge.next();) {
    const TaskId task = edge.integer("task");
    Waiting waiting;
    {
      Rows row = writer.db.query(R"sql(
          SELECT unmet, may_yet_fail FROM jq_task
          WHERE id = :id AND started_at_ms IS NULL AND finished_at_ms IS NULL)sql",
                                 {{":id", task}});
      if (!row.next()) {
        continue;
      }
      waiting = {.unmet = row.small("unmet"), .may_yet_fail = row.small("may_yet_fail")};
    }
    if (auto skipping = hear(task, waiting, edge.named<DependencyKind>("kind"), ending)) {
      doomed.push_back(std::move(*skipping));
    } else {
      save(writer, task, waiting);
      advance(writer, task);
    }
  }
}

// A work list and not recursion, since a chain may be a million long.
void settle(Writer& writer, std::deque<Ending> endings) {
  for (; !endings.empty(); endings.pop_front()) {
    if (record(writer, endings.front())) {
      tell_dependants(writer, endings.front(), endings);
    }
  }
}

std::optional<Ending> count_dependencies(Database& db, TaskId task, Waiting& waiting) {
  std::optional<Ending> skipping;
  std::vector<std::pair<DependencyKind, Ending>> ended;
  Rows edge = db.query(R"sql(
      SELECT kind, depends_on, state, unneeded
      FROM jq_dependency LEFT JOIN jq_task ON id = depends_on WHERE task = :id)sql",
                       {{":id", task}});
  while (edge.next()) {
    const auto kind = edge.named<DependencyKind>("kind");
    waiting.add(kind);
    if (edge.is_null("state")) {
      skipping = {.task = task,
                  .error = "its dependency " + edge.text("depends_on") + " was pruned"};
    } else if (const auto state = edge.named<TaskState>("state"); has_ended(state)) {
      ended.emplace_back(kind, Ending{.task = edge.integer("depends_on"),
                                      .state = state,
                                      .unneeded = edge.flag("unneeded")});
    }
  }
  for (const auto& [kind, dependency] : ended) {
    auto doom = hear(task, waiting, kind, dependency);
    if (!skipping) {
      skipping = std::move(doom);
    }
  }
  return skipping;
}

std::vector<TaskId> awaited_by(Database& db, TaskId task) {
  return db.integers(R"sql(
      SELECT depends_on FROM jq_dependency JOIN jq_task ON id = task
      WHERE task = :id AND started_at_ms IS NULL AND finished_at_ms IS NULL
      UNION ALL
      SELECT id FROM jq_task WHERE parent = :id AND spent < 2 AND finished_at_ms IS NULL)sql",
                     {{":id", task}});
}

}  // namespace

void advance(Writer& writer, TaskId task) {
  if (writer.db.run(R"sql(
      UPDATE OR FAIL jq_task SET state = 'ready'
      WHERE id = :id AND state = 'waiting'
        AND unmet = 0 AND live_children = 0 AND not_before_ms IS NULL)sql",
                    {{":id", task}}) > 0) {
    writer.wake_workers = true;
  }
}

void advance_delayed(Writer& writer) {
  for (const TaskId task : writer.db.integers("SELECT id FROM jq_task WHERE not_before_ms <= :now",
                                              {{":now", writer.now()}})) {
    writer.db.run("UPDATE jq_task SET not_before_ms = NULL WHERE id = :id", {{":id", task}});
    advance(writer, task);
  }
}

void hold_back(Writer& writer, TaskId task) {
  writer.db.run(R"sql(
      UPDATE jq_task SET state = 'waiting', reclaimable = 0 WHERE id = :id AND state = 'ready')sql",
                {{":id", task}});
}

void end_task(Writer& writer, TaskId task, TaskState state, std::string_view error) {
  settle(writer, {{.task = task, .state = state, .error = std::string(error)}});
}

void skip_unneeded(Writer& writer, TaskId task, std::string_view reason) {
  settle(writer, {{.task = task, .error = std::string(reason), .unneeded = true}});
}

void end_tasks(Writer& writer, std::span<const TaskId> tasks, TaskState state) {
  std::deque<Ending> endings;
  for (const TaskId task : tasks) {
    endings.push_back({.task = task, .state = state});
  }
  settle(writer, std::move(endings));
}

void recount(Writer& writer, std::span<const TaskId> tasks) {
  // Skipping one task counts down others, so all the counters must be right before any is skipped.
  std::deque<Ending> doomed;
  for (const TaskId task : tasks) {
    Waiting waiting;
    if (auto skipping = count_dependencies(writer.db, task, waiting)) {
      doomed.push_back(std::move(*skipping));
    }
    hold_back(writer, task);
    save(writer, task, waiting);
    advance(writer, task);
  }
  settle(writer, std::move(doomed));
}

std::vector<TaskId> find_cycle(Database& db, std::span<const TaskId> tasks) {
  struct Step {
    TaskId task;
    std::vector<TaskId> unexplored;
  };
  std::unordered_map<TaskId, bool> is_on_path;
  std::vector<Step> path{{.task = 0, .unexplored = {tasks.rbegin(), tasks.rend()}}};
  while (!path.empty()) {
    if (path.back().unexplored.empty()) {
      is_on_path[path.back().task] = false;
      path.pop_back();
      continue;
    }
    const TaskId next = path.back().unexplored.back();
    path.back().unexplored.pop_back();
    const auto [seen, is_new] = is_on_path.emplace(next, true);
    if (is_new) {
      path.push_back({.task = next, .unexplored = awaited_by(db, next)});
    } else if (seen->second) {
      std::vector<TaskId> cycle;
      for (auto step = std::ranges::find(path, next, &Step::task); step != path.end(); ++step) {
        cycle.push_back(step->task);
      }
      cycle.push_back(next);
      return cycle;
    }
  }
  return {};
}

}  // namespace jobq::store
