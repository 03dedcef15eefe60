#include "queue/store/upkeep/after_restore.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <map>
#include <system_error>

#include "queue/store/runs/runs.hpp"
#include "queue/store/tasks/selection_sql.hpp"
#include "queue/store/upkeep/copies.hpp"

namespace jobq::store {
namespace {

/// Left after the highest id that is known, when nothing tells how many more were given out.
constexpr std::int64_t gap = 1'000'000;

/// The highest numbers that are known to have been used.
struct Used {
  /// By table.
  std::map<std::string, std::int64_t> ids;
  std::map<TaskId, std::int64_t> attempts;
  bool is_complete = false;
};

void raise_to(std::int64_t& number, std::int64_t least) {
  number = std::max(number, least);
}

Used read_replaced(const fs::path& file, const std::string& queue_id) {
  Used used;
  try {
    Database old(file, {});
    for (Rows row = old.query("SELECT name, seq FROM sqlite_sequence"); row.next();) {
      used.ids[row.text("name")] = row.integer("seq");
    }
    // If not, it may be the empty one that a command made after the real one was lost.
    if (old.exists("SELECT 1 FROM jq_queue WHERE id = :id", {{":id", queue_id}})) {
      for (Rows row = old.query("SELECT id, attempt FROM jq_task WHERE attempt > 0"); row.next();) {
        used.attempts[row.integer("id")] = row.integer("attempt");
      }
      used.is_complete = true;
    }
  } catch (const StoreError&) {  // NOLINT(bugprone-empty-catch): that may be why it is replaced.
  }
  return used;
}

/// Zero if `text` does not start with one.
std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

/// Outputs, logs and checkpoints are named by task, and the files of the last two by attempt.
void read_storage(const storage::Storage& storage, Used& used) {
  std::error_code absent;
  for (const fs::path sample :
       {storage::Storage::output(0), storage::Storage::logs(0), storage::Storage::checkpoints(0)}) {
    for (const fs::path& entry :
         fs::directory_iterator(storage.folder() / sample.parent_path(), absent)) {
      const TaskId task = leading_number(entry.filename().native());
      raise_to(used.ids["jq_task"], task);
      if (entry == storage.resolve(storage::Storage::stamp(task))) {
        raise_to(used.attempts[task], leading_number(read_file(entry).value_or("")));
      } else if (entry == storage.resolve(storage::Storage::output(task))) {
        raise_to(used.attempts[task], 1);
      } else {
        for (const fs::path& file : fs::directory_iterator(entry, absent)) {
          raise_to(used.attempts[task], leading_number(file.filename().native()));
        }
      }
    }
  }
}

void move_ids_past(Database& db, Used& used) {
  for (const char* table : {"jq_task", "jq_worker", "jq_machine", "jq_checkpoint"}) {
    std::int64_t last = used.ids[table];
    raise_to(last, db.integer("DELETE FROM sqlite_sequence WHERE name = :name RETURNING seq",
                              {{":name", table}})
                       .value_or(0));
    db.run("INSERT INTO sqlite_sequence (name, seq) VALUES (:name, :seq)",
           {{":name", table}, {":seq", used.is_complete ? last : last + gap}});
  }
}

/// An attempt that had an earlier one's number would take its files for its own.
void move_attempts_past(Writer& writer, const Used& used) {
  for (const auto& [task, attempt] : used.attempts) {
    if (writer.db.run("UPDATE jq_task SET attempt = :attempt WHERE id = :id AND attempt < :attempt",
                      {{":attempt", attempt}, {":id", task}}) > 0) {
      writer.note("restored",
                  std::format("it ran up to attempt {} after the backup was made", attempt), task);
    }
  }
}

void dismiss_workers(Writer& writer) {
  for (const WorkerId worker :
       writer.db.integers("SELECT DISTINCT worker FROM jq_run WHERE outcome IS NULL")) {
    for (const OpenRun& run : open_runs_of(writer.db, worker)) {
      close_run(writer, run.id,
                {.outcome = Outcome::stopped, .error = "the queue was restored from a backup"});
    }
  }
  writer.db.run("UPDATE jq_task SET reclaimable = 0 WHERE reclaimable");
  writer.db.run(R"sql(
      UPDATE jq_worker SET state = 'stopped', reserved_for = NULL, paused = NULL
      WHERE state <> 'stopped')sql");
}

std::int64_t forget_missing_checkpoints(Writer& writer, const storage::Storage& storage) {
  std::vector<std::int64_t> missing;
  for (Rows row = writer.db.query("SELECT id, task, path FROM jq_checkpoint"); row.next();) {
    if (!fs::exists(storage.resolve(row.text("path")))) {
      missing.push_back(row.integer("id"));
      writer.note("restored", "its checkpoint " + row.text("path") + " is no longer in storage",
                  row.integer("task"));
    }
  }
  for (const std::int64_t id : missing) {
    writer.db.run("DELETE FROM jq_checkpoint WHERE id = :id", {{":id", id}});
  }
  return std::ssize(missing);
}

std::int64_t note_missing_outputs(Writer& writer, const storage::Storage& storage) {
  std::int64_t missing = 0;
  for (const TaskId task : writer.db.integers(
           "SELECT id FROM jq_task WHERE state = 'succeeded' AND NOT spent AND NOT files_pruned")) {
    if (!fs::exists(storage.resolve(storage::Storage::output(task)))) {
      writer.note("restored", "its output folder is no longer in storage", task);
      ++missing;
    }
  }
  return missing;
}

}  // namespace

Restored settle_after_restore(Store& store, const storage::Storage& storage,
                              const fs::path& replaced) {
  Used used = replaced.empty() ? Used() : read_replaced(replaced, store.id());
  read_storage(storage, used);

  Writer writer(store);
  Database& db = writer.db;
  writer.note("restored", "the queue was restored from a backup", std::nullopt);
  Restored restored{
      .tasks = db.integer("SELECT sum(tasks) FROM jq_tally").value(),
      .interrupted = db.integer("SELECT tasks FROM jq_tally WHERE state = 'running'").value()};
  move_ids_past(db, used);
  dismiss_workers(writer);
  move_attempts_past(writer, used);
  restored.missing_checkpoints = forget_missing_checkpoints(writer, storage);
  restored.missing_outputs = note_missing_outputs(writer, storage);
  restored.next_id = last_task_id(db) + 1;
  leave_pools_alone(writer);
  restored.paused_pools = db.texts("SELECT name FROM jq_pool WHERE left_alone");
  restored.paused_notify_rules = db.integers("SELECT id FROM jq_notify_rule WHERE paused");
  writer.commit();
  return restored;
}

}  // namespace jobq::store
