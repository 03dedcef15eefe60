#include "queue/store/upkeep/prune_files.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <system_error>

#include "base/disk_space.hpp"
#include "queue/storage/disk_usage.hpp"
#include "queue/storage/volume_claims.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/retention.hpp"
#include "queue/store/upkeep/prunable.hpp"

namespace jobq::store {
namespace {

using storage::Storage;

/// Prunes the files of tasks in one transaction.
class FilePruner {
 public:
  FilePruner(Writer& writer, const Retention& kept)
      : writer_(writer), kept_(kept), storage_(writer.store().storage()) {
    storage_.require_present();  // Or every file would seem to be gone already.
  }

  /// False if there was nothing to remove. A task's children must come before it.
  bool prune(TaskId task) {
    const std::size_t paths_before = paths_.size();
    const std::optional<std::int64_t> latest = latest_checkpoint(writer_.db, task);
    // Whoever keeps checkpoints wants weights, and a script that reports none has them here.
    if (kept_.keep && !latest && has_output(task)) {
      without_checkpoint_.push_back(task);
      return false;
    }
    const bool has_lost_rows = remove_checkpoints(task);
    // One that loses only old checkpoints, or an empty folder, can still resume and be an input.
    const bool is_loss = latest != latest_checkpoint(writer_.db, task) || loses_output(task);
    remove(Storage::set_aside(task));
    if (is_loss) {
      for (const std::string& path :
           {Storage::output(task), Storage::work(task),
            Storage::work(task) + Storage::work_record_suffix, storage::volume_claims_of(task)}) {
        remove(path);
      }
      writer_.db.run("UPDATE jq_task SET files_pruned = 1 WHERE id = :id", {{":id", task}});
    }
    if (!is_loss && !has_lost_rows && paths_.size() == paths_before) {
      return false;
    }
    writer_.note("pruned", "its files were removed by jq prune --files", task);
    return true;
  }

  /// What it has put in the trash.
  [[nodiscard]] const std::vector<fs::path>& paths() const { return paths_; }
  [[nodiscard]] std::int64_t unranked() const { return unranked_; }
  [[nodiscard]] const std::vector<TaskId>& without_checkpoint() const {
    return without_checkpoint_;
  }

 private:
  [[nodiscard]] bool is_stored(const std::string& path) const {
    return fs::exists(fs::symlink_status(storage_.resolve(path)));
  }

  void remove(const std::string& path) {
    if (is_stored(path)) {
      writer_.trash(path);
      paths_.push_back(storage_.resolve(path));
    }
  }

  [[nodiscard]] bool has_output(TaskId task) const {
    const auto has_files = [&](const std::string& path) {
      std::error_code unreadable;
      return is_stored(path) && !fs::is_empty(storage_.resolve(path), unreadable);
    };
    return has_files(Storage::output(task)) || has_files(storage::volume_claims_of(task)) ||
           is_stored(Storage::work(task));
  }

  bool loses_output(TaskId task) {
    return has_output(task) ||
           writer_.db.exists(R"sql(
               SELECT 1 FROM jq_task AS t
               WHERE id = :id AND NOT files_pruned AND (
                 state = 'succeeded' AND NOT spent AND :is_missing
                 OR (SELECT files_pruned FROM jq_task WHERE id = t.stand_in)))sql",
                             {{":id", task}, {":is_missing", !is_stored(Storage::output(task))}});
  }

  /// Returns whether a row went.
  bool remove_checkpoints(TaskId task) {
    const auto forget = [&](std::int64_t checkpoint) {
      return writer_.db.run("DELETE FROM jq_checkpoint WHERE id = :id", {{":id", checkpoint}});
    };
    int rows = 0;
    for (const std::int64_t checkpoint :
         writer_.db.integers("SELECT id FROM jq_checkpoint WHERE task = :id", {{":id", task}})) {
      // One whose files are gone must not be kept in place of one that is there.
      if (!kept_.keep || !is_stored(checkpoint_path(writer_.db, checkpoint))) {
        rows += forget(checkpoint);
      }
    }
    if (kept_.keep) {
      const Surplus surplus = find_surplus(writer_.db, task, *kept_.keep, objective_of(task));
      unranked_ += surplus.unranked;
      for (const std::int64_t checkpoint : surplus.checkpoints) {
        rows += forget(checkpoint);
      }
    }
    remove_unrecorded_checkpoints(task);
    return rows > 0;
  }

  std::optional<Objective> objective_of(TaskId task) {
    Rows row = writer_.db.query("SELECT keep, best_metric, best_is_max FROM jq_task WHERE id = :id",
                                {{":id", task}});
    row.next();
    return kept_.best ? kept_.best : retention_of(row).best;
  }

  /// Also what a lost attempt had only staged.
  void remove_unrecorded_checkpoints(TaskId task) {
    const std::vector<std::string> recorded = writer_.db.texts(
        "SELECT path FROM jq_checkpoint WHERE task = :id ORDER BY path", {{":id", task}});
    const std::string folder = Storage::checkpoints(task);
    std::set<std::string> paths;
    std::error_code absent;
    for (const fs::path& entry : fs::directory_iterator(storage_.resolve(folder), absent)) {
      paths.insert(recorded.empty() ? folder : folder + "/" + entry.filename().string());
    }
    for (const std::string& path : paths) {
      if (!std::ranges::binary_search(recorded, path)) {
        remove(path);
      }
    }
  }

  Writer& writer_;
  const Retention& kept_;
  Storage storage_;
  std::vector<fs::path> paths_;
  std::int64_t unranked_ = 0;
  std::vector<TaskId> without_checkpoint_;
};

}  // namespace

PrunedFiles prune_files(Store& store, const Selection& selection, const PruneOptions& options,
                        const Retention& kept) {
  PrunedFiles pruned;
  storage::DiskUsage freed(storage::DiskUsage::Link::last);
  std::vector<fs::path> trashed;
  const auto remove = [&](Writer& writer, const std::vector<TaskId>& tasks) {
    FilePruner pruner(writer, kept);
    for (const TaskId task : std::views::reverse(tasks)) {
      if (pruner.prune(task)) {
        pruned.changes.changed.push_back(task);
      }
    }
    pruned.unranked += pruner.unranked();
    std::ranges::copy(pruner.without_checkpoint(), std::back_inserter(pruned.without_checkpoint));
    trashed = pruner.paths();
  };
  const auto measure = [&] {
    for (const fs::path& path : trashed) {
      pruned.bytes += freed.add(path);
    }
  };
  pruned.changes.untouched = for_each_prunable(store, selection, options, remove, measure);
  std::ranges::sort(pruned.changes.changed);
  std::ranges::sort(pruned.without_checkpoint);
  keep_reserve(store.paths().reserve());
  return pruned;
}

}  // namespace jobq::store
