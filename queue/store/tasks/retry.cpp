#include "queue/store/tasks/retry.hpp"

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "base/read_only.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/changes.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/control.hpp"
#include "queue/store/tasks/ephemeral.hpp"
#include "queue/store/tasks/graph.hpp"
#include "queue/store/tasks/pruned_inputs.hpp"

namespace jobq::store {
namespace {

/// Without its files, a task would go on from its checkpoint or its children with a part missing.
std::string objection_of_pruned_files(Database& db, TaskId task, bool fresh) {
  if (const auto pruned = fresh ? std::nullopt
                                : db.integer(R"sql(
      WITH RECURSIVE family (id, files_pruned, fresh_after) AS (
        SELECT id, files_pruned, fresh_after FROM jq_task WHERE id = :id
        UNION ALL
        SELECT t.id, t.files_pruned, t.fresh_after FROM family JOIN jq_task AS t ON t.parent = family.id
        WHERE t.spent = 0 AND t.parent_attempt > family.fresh_after)
      SELECT id FROM family WHERE files_pruned LIMIT 1)sql",
                                             {{":id", task}})) {
    return std::format(
        "{} were pruned, so it cannot resume; start over with --fresh, or keep its record and use "
        "'jq enqueue --like {}'",
        pruned == task ? "its files" : std::format("the files of its child {}", *pruned), task);
  }
  if (db.exists("SELECT 1 FROM jq_trash WHERE path IN (:output, :checkpoints)",
                {{":output", storage::Storage::output(task)},
                 {":checkpoints", storage::Storage::checkpoints(task)}})) {
    return "its pruned files are not yet removed; try again, or remove them by hand";
  }
  for (const PrunedInput& pruned : find_pruned_inputs(db, task, task)) {
    if (std::string objection = objection_to(db, pruned); !objection.empty()) {
      return objection;
    }
  }
  return "";
}

std::string objection_to_retry(Database& db, TaskId task, TaskState state,
                               const RetryOptions& options) {
  if (state == TaskState::running) {
    return "it is still running; stop it with 'jq cancel " + std::to_string(task) + "'";
  }
  if (!has_ended(state)) {
    return "it is already in the queue";
  }
  if (state == TaskState::succeeded && !options.succeeded) {
    return "it succeeded; name it by its id to run it again";
  }
  if (const auto parent =
          db.integer("SELECT parent FROM jq_task WHERE id = :id AND spent", {{":id", task}})) {
    return "it is ephemeral, and its parent " + std::to_string(*parent) + " has moved on";
  }
  if (const auto pruned = db.integer(R"sql(
      SELECT depends_on FROM jq_dependency
      WHERE task = :id AND NOT EXISTS (SELECT 1 FROM jq_task WHERE id = depends_on))sql",
                                     {{":id", task}})) {
    return "its dependency " + std::to_string(*pruned) + " was pruned; enqueue it anew";
  }
  // It would end as cancelled a moment later, and be left behind.
  if (const auto stopping = db.integer(R"sql(
      WITH RECURSIVE family (id, cancelling) AS (
        SELECT :id, 0
        UNION ALL
        SELECT t.id, t.cancelling FROM family JOIN jq_task AS t ON t.parent = family.id
        WHERE t.retry_with_parent IS NOT NULL AND +t.state <> 'succeeded')
      SELECT id FROM family WHERE cancelling LIMIT 1)sql",
                                       {{":id", task}})) {
    const std::string id = std::to_string(*stopping);
    return "its child " + id + " is still stopping; 'jq wait " + id + "' waits for that";
  }
  return objection_of_pruned_files(db, task, options.fresh);
}

/// Leaves the task to be recounted.
void reopen(Writer& writer, TaskId task) {
  const std::optional<TaskId> parent = writer.db.integer(R"sql(
      UPDATE jq_task
      SET state = CASE WHEN was_held THEN 'held' ELSE 'waiting' END, was_held = 0, unneeded = 0,
          failures = 0, losses = 0, started_at_ms = NULL, finished_at_ms = NULL,
          stop_reason = NULL,
          live_children = iif(wake_steps IS NULL, live_children, 0),
          progress = NULL, result = NULL, error = NULL, due_at_ms = :now + deadline_ms
      WHERE id = :id AND finished_at_ms IS NOT NULL RETURNING parent)sql",
                                                         {{":now", writer.now()}, {":id", task}});
  if (parent && wake_of(writer.db, *parent)) {
    wake(writer, *parent);
  } else if (parent) {
    hold_back(writer, *parent);
    writer.db.run("UPDATE jq_task SET live_children = live_children + 1 WHERE id = :id",
                  {{":id", *parent}});
  }
}

void forget_progress(Writer& writer, TaskId task) {
  discard_checkpoints(writer, task);
  writer.db.run("DELETE FROM jq_metric WHERE task = :id", {{":id", task}});
  const std::optional<std::int64_t> last_attempt = writer.db.integer(
      R"sql(
      UPDATE jq_task SET fresh_after = attempt, was_rented = 0, stand_in = NULL, files_pruned = 0
      WHERE id = :id RETURNING attempt)sql",
      {{":id", task}});
  spend_children(writer, task, last_attempt.value());
}

/// Moves files under the lock, so that no worker starts a task on its old ones. Unless the
/// transaction then commits, they go back.
class FilesSetAside {
 public:
  FilesSetAside() = default;
  FilesSetAside(const FilesSetAside&) = delete;
  FilesSetAside& operator=(const FilesSetAside&) = delete;
  ~FilesSetAside() {
    for (const auto& [from, to] : moves_) {
      std::error_code stays_aside;
      fs::rename(to, from, stays_aside);
    }
  }

  void add(Writer& writer, TaskId task) {
    const storage::Storage storage = writer.store().storage();
    storage.require_present();
    const std::int64_t attempt =
        writer.db.integer("SELECT attempt FROM jq_task WHERE id = :id", {{":id", task}}).value();
    const fs::path aside =
        storage.resolve(storage::Storage::set_aside(task)) / std::to_string(attempt);
    for (const auto& [name, path] : {std::pair("output", storage::Storage::output(task)),
                                     {"copy", storage::Storage::work(task)}}) {
      const fs::path folder = storage.resolve(path);
      if (fs::exists(folder) && !fs::is_empty(folder)) {
        create_folders_durably(aside);
        make_writable(folder);
        fs::rename(folder, aside / name);
        moves_.emplace_back(folder, aside / name);
        sync_path(aside);
        writer.note("set-aside", "its " + std::string(name) + " is now " + (aside / name).string(),
                    task);
      }
    }
  }

  void commit() { moves_.clear(); }

 private:
  std::vector<std::pair<fs::path, fs::path>> moves_;
};

struct Revival {
  /// The retried tasks, then the children and skipped dependants that came back with them.
  std::vector<TaskId> reopened;
  /// Those, and their dependants that had not started and must wait for them again.
  std::set<TaskId> to_recount;
  std::set<TaskId> children;
  /// Those that start over, and so leave their children behind.
  std::set<TaskId> fresh;
};

void revive_children(Database& db, TaskId parent, Revival& revival) {
  Rows child = db.query(R"sql(
      SELECT id, retry_with_parent FROM jq_task
      WHERE parent = :id AND spent = 0 AND finished_at_ms IS NOT NULL
        AND (stop_reason IS NULL OR stop_reason = :with_parent)
        AND parent_attempt > (SELECT fresh_after FROM jq_task WHERE id = :id)
        AND CASE retry_with_parent
          WHEN 'afresh' THEN 1
          WHEN 'unless-succeeded' THEN state <> 'succeeded'
          WHEN 'unless-done' THEN state <> 'succeeded' AND state <> 'failed' END)sql",
                        {{":id", parent}, {":with_parent", stopped_with_parent}});
  while (child.next()) {
    const TaskId id = child.integer("id");
    if (revival.to_recount.insert(id).second) {
      revival.reopened.push_back(id);
      revival.children.insert(id);
    }
    if (child.named<WithParent>("retry_with_parent") == WithParent::afresh) {
      revival.fresh.insert(id);
    }
  }
}

Revival reopen_with_dependants(Writer& writer, const std::vector<TaskId>& tasks, bool fresh) {
  Revival revival{.reopened = tasks, .to_recount = {tasks.begin(), tasks.end()}};
  if (fresh) {
    revival.fresh = revival.to_recount;
  }
  for (std::size_t next = 0; next < revival.reopened.size(); ++next) {
    const TaskId task = revival.reopened[next];
    reopen(writer, task);
    if (!revival.fresh.contains(task)) {
      revive_children(writer.db, task, revival);
    }
    Rows dependant = writer.db.query(R"sql(
        SELECT id, state FROM jq_dependency JOIN jq_task ON id = task
        WHERE depends_on = :id AND NOT spent AND NOT files_pruned AND stop_reason IS NULL
          AND (started_at_ms IS NULL AND finished_at_ms IS NULL OR +state = 'skipped'))sql",
                                     {{":id", task}});
    while (dependant.next()) {
      if (revival.to_recount.insert(dependant.integer("id")).second &&
          dependant.named<TaskState>("state") == TaskState::skipped) {
        revival.reopened.push_back(dependant.integer("id"));
      }
    }
  }
  return revival;
}

/// Why a reopened task was skipped again at once; nullopt if it was not.
std::optional<std::string> reason_skipped(Database& db, TaskId task) {
  Rows row =
      db.query("SELECT error FROM jq_task WHERE id = :id AND state = 'skipped'", {{":id", task}});
  return row.next() ? std::optional(row.text("error")) : std::nullopt;
}

/// A child may depend on a task that depends on its parent, if that had ended by the spawn.
void refuse_cycle(Database& db, const std::vector<TaskId>& tasks) {
  if (!db.exists("SELECT 1 FROM jq_task WHERE parent IS NOT NULL AND finished_at_ms IS NULL")) {
    return;
  }
  std::string ring;
  for (const TaskId task : find_cycle(db, tasks)) {
    ring += (ring.empty() ? "" : " -> ") + std::to_string(task);
  }
  if (!ring.empty()) {
    throw UsageError("these tasks would wait for each other in a cycle: " + ring +
                     "; retry fewer at once, or wait until the others have ended");
  }
}

}  // namespace

void run_again(Writer& writer, TaskId task) {
  reopen(writer, task);
  const std::vector<TaskId> waiting = writer.db.integers(R"sql(
      SELECT :id UNION SELECT id FROM jq_dependency JOIN jq_task ON id = task
      WHERE depends_on = :id AND started_at_ms IS NULL AND finished_at_ms IS NULL)sql",
                                                         {{":id", task}});
  recount(writer, waiting);
  refuse_cycle(writer.db, waiting);
  writer.wake_waiters = true;
}

Changes retry_tasks(Store& store, const Selection& selection, const RetryOptions& options) {
  empty_trash(store);  // It may hold the copy of an upload, which the task is about to make again.
  Writer writer(store);
  Changes changes = sort_selection(writer.db, selection, [&](TaskId task, TaskState state) {
    return objection_to_retry(writer.db, task, state, options);
  });
  const std::vector<TaskId> selected = std::exchange(changes.changed, {});
  const Revival revival = reopen_with_dependants(writer, selected, options.fresh);
  const std::vector waiting(revival.to_recount.begin(), revival.to_recount.end());
  recount(writer, waiting);
  refuse_cycle(writer.db, waiting);

  FilesSetAside set_aside;
  for (const TaskId task : revival.reopened) {
    const bool is_selected = std::ranges::binary_search(selected, task);
    if (const std::optional<std::string> reason = reason_skipped(writer.db, task)) {
      if (is_selected) {
        changes.untouched.push_back({.id = task,
                                     .state = TaskState::skipped,
                                     .reason = *reason + "; retry what it depends on"});
      }
      continue;
    }
    if (revival.fresh.contains(task)) {
      forget_progress(writer, task);
      set_aside.add(writer, task);
    }
    const char* by_user = options.fresh ? "by jq retry --fresh" : "by jq retry";
    const char* with_other =
        revival.children.contains(task) ? "its parent was retried" : "its dependency was retried";
    writer.note("requeued", is_selected ? by_user : with_other, task);
    changes.changed.push_back(task);
  }
  std::ranges::sort(changes.changed);
  writer.wake_waiters = true;
  writer.commit();
  set_aside.commit();
  empty_trash(store);
  return changes;
}

}  // namespace jobq::store
