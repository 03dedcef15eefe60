#include "queue/store/upkeep/prune.hpp"

#include <algorithm>
#include <set>
#include <system_error>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "queue/storage/shared_files.hpp"
#include "queue/store/upkeep/prunable.hpp"

namespace jobq::store {
namespace {

class Pruner {
 public:
  explicit Pruner(Store& store) : store_(store) {}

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

  /// Removes what only those tasks used.
  void finish() {
    remove_unused();
    empty_trash(store_);
    storage::SharedFiles(store_.storage()).remove_unused();
  }

 private:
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
  std::set<std::string> uploads_;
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
  Pruner pruner(store);
  Changes changes;
  const auto remove = [&](Writer& writer, const std::vector<TaskId>& tasks) {
    changes.changed.insert(changes.changed.end(), tasks.begin(), tasks.end());
    if (!options.dry_run) {
      for (const TaskId task : tasks) {
        pruner.remove(writer, task);
      }
    }
  };
  changes.untouched = for_each_prunable(store, selection, options, remove);
  std::ranges::sort(changes.changed);
  if (!options.dry_run) {
    pruner.finish();
    shrink_if_mostly_free(store.database());
  }
  keep_reserve(store.paths().reserve());
  return changes;
}

}  // namespace jobq::store
