#include "queue/store/upkeep/prunable.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <span>

#include "base/disk_space.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

/// Short enough that workers hardly notice the lock, and that the reserve has room for the WAL.
constexpr std::size_t tasks_per_transaction = 200;

/// A task, then its descendants.
std::vector<TaskId> family_of(Database& db, TaskId task) {
  std::vector<TaskId> family{task};
  for (std::size_t next = 0; next < family.size(); ++next) {
    std::ranges::copy(
        db.integers("SELECT id FROM jq_task WHERE parent = :id", {{":id", family[next]}}),
        std::back_inserter(family));
  }
  return family;
}

std::optional<TaskId> unfinished_user_of(Database& db, TaskId task) {
  return db.integer(R"sql(
      SELECT id FROM jq_task WHERE id = :id AND finished_at_ms IS NULL
      UNION ALL
      SELECT id FROM jq_dependency JOIN jq_task ON id = task
      WHERE depends_on = :id AND finished_at_ms IS NULL
      UNION ALL
      SELECT id FROM jq_task WHERE from_checkpoint = :id AND finished_at_ms IS NULL
      UNION ALL
      SELECT holder FROM jq_checkpoint JOIN jq_pin ON checkpoint = id WHERE task = :id)sql",
                    {{":id", task}});
}

std::optional<TaskId> unfinished_ancestor_of(Database& db, TaskId task) {
  return db.integer(R"sql(
      WITH RECURSIVE line (id, parent, finished_at_ms) AS (
        SELECT id, parent, finished_at_ms FROM jq_task WHERE id = :id
        UNION ALL
        SELECT t.id, t.parent, t.finished_at_ms FROM line JOIN jq_task AS t ON t.id = line.parent
      )
      SELECT id FROM line WHERE finished_at_ms IS NULL)sql",
                    {{":id", task}});
}

/// An ancestor of the family's first task that has files, and whose files are a member's.
std::optional<TaskId> ancestor_relying_on(Database& db, const std::vector<TaskId>& family) {
  for (const TaskId member : family) {
    if (const auto ancestor = db.integer(R"sql(
            SELECT id FROM jq_task INDEXED BY jq_task_by_stand_in
            WHERE stand_in = :member AND id < :first
              AND (NOT files_pruned OR EXISTS (SELECT 1 FROM jq_checkpoint WHERE task = :member)))sql",
                                         {{":member", member}, {":first", family.front()}})) {
      return ancestor;
    }
  }
  return std::nullopt;
}

class PruneJudge {
 public:
  explicit PruneJudge(std::optional<Millis> older_than) : older_than_(older_than) {}

  /// Those of `tasks` and their descendants that may go, and that no earlier call has returned.
  std::vector<TaskId> prunable_among(Writer& writer, std::span<const TaskId> tasks) {
    find_named_files(writer);
    std::vector<TaskId> prunable;
    for (const TaskId task : tasks) {
      std::ranges::copy_if(removable_family(writer, task), std::back_inserter(prunable),
                           [&](TaskId member) { return taken_.insert(member).second; });
    }
    return prunable;
  }

  [[nodiscard]] const std::vector<Untouched>& spared() const { return spared_; }

 private:
  /// Notes whose files the unfinished tasks name by path. It reads each task once.
  void find_named_files(Writer& writer) {
    const std::string storage = writer.store().storage().folder().filename().string() + "/";
    for (Rows row = writer.db.query(R"sql(
             SELECT id, concat(params, command, cwd, (
               SELECT variables FROM jq_environment WHERE id = extra_environment)) AS text
             FROM jq_task
             WHERE id > :last AND finished_at_ms IS NULL AND instr(text, :storage))sql",
                                    {{":last", last_read_}, {":storage", storage}});
         row.next();) {
      const std::string text = row.text("text");
      for (std::size_t at = text.find(storage); at < text.size(); at = text.find(storage, at + 1)) {
        // As in checkpoints/7/ and outputs/7.
        const std::size_t id_at = text.find('/', at + storage.size()) + 1;
        TaskId owner = 0;
        std::from_chars(text.data() + id_at, text.data() + text.size(), owner);
        named_by_.emplace(owner, row.integer("id"));
      }
    }
    last_read_ = last_task_id(writer.db);
  }

  std::vector<TaskId> removable_family(Writer& writer, TaskId task) {
    Rows row = writer.db.query("SELECT state, finished_at_ms FROM jq_task WHERE id = :id",
                               {{":id", task}});
    if (taken_.contains(task) || !row.next()) {
      return {};
    }
    const auto state = row.named<TaskState>("state");
    const auto spare = [&](const std::string& reason) {
      spared_.push_back({.id = task, .state = state, .reason = reason});
      return std::vector<TaskId>();
    };
    if (!has_ended(state)) {
      return spare("it has not ended; cancel it first");
    }
    if (older_than_ && writer.now() - row.time("finished_at_ms") < *older_than_) {
      return spare("it ended too recently");
    }
    std::optional<TaskId> user = unfinished_ancestor_of(writer.db, task);
    std::vector<TaskId> family = family_of(writer.db, task);
    for (auto member = family.begin(); !user && member != family.end(); ++member) {
      const auto named = named_by_.find(*member);
      user = named == named_by_.end() ? unfinished_user_of(writer.db, *member) : named->second;
    }
    if (user) {
      return spare("task " + std::to_string(*user) + " has not ended and needs it");
    }
    const std::optional<TaskId> ancestor = ancestor_relying_on(writer.db, family);
    return ancestor ? spare("its files count as those of task " + std::to_string(*ancestor) +
                            "; prune that")
                    : family;
  }

  std::optional<Millis> older_than_;
  std::set<TaskId> taken_;
  std::vector<Untouched> spared_;
  /// For a task, one that has not ended and names a file of its.
  std::map<TaskId, TaskId> named_by_;
  TaskId last_read_ = 0;
};

}  // namespace

std::vector<Untouched> for_each_prunable(Store& store, const Selection& selection,
                                         const PruneOptions& options, const PruneStep& step,
                                         const std::function<void()>& before_removal) {
  const std::vector<TaskId> selected = selected_ids(store.database(), selection);
  if (!options.dry_run && disk_space(store.paths().local()).is_low()) {
    remove_tree(store.paths().reserve());
  }
  PruneJudge judge(options.older_than);
  for (std::span rest(selected); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), tasks_per_transaction);
    {
      // Each task is judged under the lock that removes it: a dependant may have been added since.
      Writer writer(store);
      step(writer, judge.prunable_among(writer, rest.first(count)));
      if (!options.dry_run) {
        writer.commit();
      }
    }
    before_removal();
    if (!options.dry_run) {
      empty_trash(store);  // At once: on a full disk the next transaction needs the room.
    }
    rest = rest.subspan(count);
  }
  return judge.spared();
}

}  // namespace jobq::store
