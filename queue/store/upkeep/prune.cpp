#include "queue/store/upkeep/prune.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <span>
#include <system_error>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "queue/storage/shared_files.hpp"
#include "queue/store/tasks/selection_sql.hpp"
#include "queue/store/writer.hpp"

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

class Pruner {
 public:
  Pruner(Store& store, const PruneOptions& options) : store_(store), options_(options) {}

  void prune(std::span<const TaskId> tasks) {
    // Each task is judged under the lock that removes it: a dependant may have been added since.
    Writer writer(store_);
    find_named_files(writer.db);
    for (const TaskId task : tasks) {
      for (const TaskId member : removable_family(writer, task)) {
        if (pruned_.insert(member).second && !options_.dry_run) {
          remove(writer, member);
        }
      }
    }
    writer.commit();
    if (writer.has_trash()) {
      empty_trash(store_);  // At once: on a full disk the next transaction needs the room.
    }
  }

  Changes finish() {
    if (!options_.dry_run) {
      remove_unused();
      empty_trash(store_);
      storage::SharedFiles(store_.storage()).remove_unused();
    }
    return {.changed = {pruned_.begin(), pruned_.end()}, .untouched = std::move(spared_)};
  }

 private:
  /// Notes whose files the unfinished tasks name by path. It reads each task once.
  void find_named_files(Database& db) {
    const std::string storage = store_.storage().folder().filename().string() + "/";
    for (Rows row = db.query(R"sql(
             SELECT id, concat(params, command, cwd) AS text FROM jq_task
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
    last_read_ = last_task_id(db);
  }

  std::vector<TaskId> removable_family(Writer& writer, TaskId task) {
    Rows row = writer.db.query("SELECT state, finished_at_ms FROM jq_task WHERE id = :id",
                               {{":id", task}});
    if (pruned_.contains(task) || !row.next()) {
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
    if (options_.older_than && writer.now() - row.time("finished_at_ms") < *options_.older_than) {
      return spare("it ended too recently");
    }
    std::optional<TaskId> user = unfinished_ancestor_of(writer.db, task);
    std::vector<TaskId> family = family_of(writer.db, task);
    for (auto member = family.begin(); !user && member != family.end(); ++member) {
      const auto named = named_by_.find(*member);
      user = named == named_by_.end() ? unfinished_user_of(writer.db, *member) : named->second;
    }
    return user ? spare("task " + std::to_string(*user) + " has not ended and needs it") : family;
  }

  void remove(Writer& writer, TaskId task) {
    bool has_files = false;
    if (Rows row = writer.db.query(
            "DELETE FROM jq_task WHERE id = :id RETURNING attempt, upload, attachment",
            {{":id", task}});
        row.next()) {
      has_files = row.flag("attempt");
      for (const char* snapshot : {"upload", "attachment"}) {
        if (!row.is_null(snapshot)) {
          uploads_.insert(row.text(snapshot));
        }
      }
    }
    if (has_files) {
      for (const std::string& path : storage::Storage::all_of(task)) {
        writer.trash(path);
      }
    }
  }

  /// An enqueue that was refused or killed leaves its upload. A recent one may be in the making.
  void add_old_uploads(const storage::Storage& storage) {
    const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(24);
    std::error_code absent;
    for (const auto& entry :
         fs::directory_iterator(storage.resolve(storage::Storage::upload("")), absent)) {
      if (entry.last_write_time(absent) < long_ago) {
        uploads_.insert(storage::Storage::upload(entry.path().filename().string()));
      }
    }
  }

  void remove_unused() {
    Writer writer(store_);
    writer.db.run(R"sql(
        DELETE FROM jq_environment WHERE id NOT IN (
          SELECT environment FROM jq_task
          UNION SELECT extra_environment FROM jq_task WHERE extra_environment IS NOT NULL))sql");
    writer.db.run(R"sql(
        DELETE FROM jq_gate
        WHERE NOT EXISTS (SELECT 1 FROM jq_task WHERE group_name = jq_gate.group_name))sql");
    writer.db.run(R"sql(
        DELETE FROM jq_class
        WHERE id NOT IN (SELECT class FROM jq_task UNION SELECT class FROM jq_run))sql");
    writer.db.run(R"sql(
        DELETE FROM jq_notification
        WHERE due_at_ms IS NULL AND task NOT IN (SELECT id FROM jq_task))sql");
    // One that was lost only lately may still come back.
    writer.db.run(R"sql(
        DELETE FROM jq_worker
        WHERE (state = 'stopped' OR (state = 'lost' AND seen_at_ms < :yesterday))
          AND id NOT IN (SELECT worker FROM jq_run))sql",
                  {{":yesterday", writer.now() - std::chrono::hours(24)}});
    writer.db.run(R"sql(
        DELETE FROM jq_event
        WHERE task IS NULL AND worker IS NOT NULL AND worker NOT IN (SELECT id FROM jq_worker))sql");

    const storage::Storage storage = store_.storage();
    add_old_uploads(storage);
    for (Rows row = writer.db.query(R"sql(
             SELECT upload FROM jq_task WHERE upload IS NOT NULL
             UNION SELECT attachment FROM jq_task WHERE attachment IS NOT NULL)sql");
         !uploads_.empty() && row.next();) {
      uploads_.erase(row.text("upload"));
    }
    for (const std::string& upload : uploads_) {
      // An upload is named by its content, so the name must be free before the lock is let go.
      const std::string aside = upload + ".pruned-" + random_name();
      std::error_code already_gone;
      fs::rename(storage.resolve(upload), storage.resolve(aside), already_gone);
      writer.trash(aside);
    }
    writer.commit();
  }

  Store& store_;
  const PruneOptions& options_;
  std::set<TaskId> pruned_;
  std::vector<Untouched> spared_;
  std::set<std::string> uploads_;
  /// For a task, one that has not ended and names a file of its.
  std::map<TaskId, TaskId> named_by_;
  TaskId last_read_ = 0;
};

/// VACUUM holds the write lock while it copies, in memory, all that is still in use.
void shrink_if_mostly_free(Database& db) {
  if (!db.exists(R"sql(
          SELECT 1 FROM pragma_page_count, pragma_freelist_count, pragma_page_size
          WHERE freelist_count * page_size > 1 << 20 AND 2 * freelist_count > page_count
            AND (page_count - freelist_count) * page_size < 256 << 20)sql")) {
    return;
  }
  try {
    db.run_script("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
  } catch (const StoreError&) {  // NOLINT(bugprone-empty-catch): the free pages are reused anyway.
  }
}

}  // namespace

Changes prune_tasks(Store& store, const Selection& selection, const PruneOptions& options) {
  const std::vector<TaskId> selected = selected_ids(store.database(), selection);
  if (!options.dry_run && disk_space(store.paths().local()).is_low()) {
    remove_tree(store.paths().reserve());
  }
  Pruner pruner(store, options);
  for (std::span rest(selected); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), tasks_per_transaction);
    pruner.prune(rest.first(count));
    rest = rest.subspan(count);
  }
  Changes changes = pruner.finish();
  if (!options.dry_run) {
    shrink_if_mostly_free(store.database());
  }
  keep_reserve(store.paths().reserve());
  return changes;
}

}  // namespace jobq::store
