#include "queue/store/read/stored_files.hpp"

#include <algorithm>
#include <iterator>
#include <system_error>

#include "queue/storage/disk_usage.hpp"
#include "queue/storage/environments.hpp"
#include "queue/storage/volume_claims.hpp"
#include "queue/storage/volumes.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

using storage::Storage;

struct StoredTask {
  TaskFiles files;
  bool has_started = false;
  std::string upload;
  std::string attachment;
};

std::vector<StoredTask> read_stored_tasks(Database& db, const Selection& selection) {
  const Snapshot snapshot(db);
  require_tasks(db, selection.ids);
  std::vector<StoredTask> tasks;
  for (Rows row = query_selection(db, R"sql(
           SELECT id, group_name, attempt, upload, attachment FROM jq_task
           WHERE {selected} ORDER BY id)sql",
                                  selection);
       row.next();) {
    tasks.push_back({.files = {.task = row.integer("id"), .group = row.text("group_name")},
                     .has_started = row.flag("attempt"),
                     .upload = row.text("upload"),
                     .attachment = row.text("attachment")});
  }
  return tasks;
}

std::vector<std::pair<FileKind, std::string>> paths_by_kind(const StoredTask& task) {
  using enum FileKind;
  std::vector<std::pair<FileKind, std::string>> paths{{uploads, task.upload},
                                                      {uploads, task.attachment}};
  if (const TaskId id = task.files.task; task.has_started) {
    paths.insert(paths.end(), {{checkpoints, Storage::checkpoints(id)},
                               {outputs, Storage::output(id)},
                               {outputs, storage::volume_claims_of(id)},
                               {logs, Storage::logs(id)},
                               {copies, Storage::work(id)},
                               {copies, Storage::set_aside(id)}});
  }
  std::erase_if(paths, [](const auto& entry) { return entry.second.empty(); });
  return paths;
}

/// In order.
std::vector<RecordedPath> read_recorded_paths(Database& db) {
  std::vector<RecordedPath> paths;
  for (Rows row = db.query(R"sql(
           SELECT task, path FROM jq_checkpoint WHERE NOT discarded
           UNION ALL SELECT id, upload FROM jq_task WHERE upload IS NOT NULL
           UNION ALL SELECT id, attachment FROM jq_task WHERE attachment IS NOT NULL
           UNION ALL SELECT id, NULL FROM jq_task
           WHERE state = 'succeeded' AND NOT spent AND NOT files_pruned)sql");
       row.next();) {
    const TaskId task = row.integer("task");
    paths.push_back({task, row.is_null("path") ? Storage::output(task) : row.text("path")});
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

QueueFiles measure_files(Store& store, const Selection& selection) {
  const Storage storage = store.storage();
  storage.require_present();
  storage::DiskUsage usage(storage::DiskUsage::Link::first);
  QueueFiles files;
  for (StoredTask& task : read_stored_tasks(store.database(), selection)) {
    for (const auto& [kind, path] : paths_by_kind(task)) {
      task.files.bytes.at(static_cast<std::size_t>(kind)) += usage.add(storage.resolve(path));
    }
    files.tasks.push_back(std::move(task.files));
  }
  if (is_by_state_alone(selection) && selection.states.empty()) {
    const std::string database = store.paths().database();
    files.rest = {{"volumes", usage.add(storage.resolve(storage::volumes_folder))},
                  {"environments", usage.add(storage.resolve(storage::environments_folder))},
                  {"database", usage.add(database) + usage.add(database + "-wal")},
                  {"other", usage.add(storage.folder()) + usage.add(store.paths().local())}};
  }
  return files;
}

std::vector<RecordedPath> find_missing_files(Store& store) {
  const Storage storage = store.storage();
  std::vector<RecordedPath> absent = read_recorded_paths(store.database());
  std::erase_if(absent, [&](const RecordedPath& recorded) {
    std::error_code unreachable;
    return fs::exists(storage.resolve(recorded.path), unreachable);
  });
  std::vector<RecordedPath> missing;
  if (!absent.empty()) {
    // Removal starts with the row, so what was rightly removed meanwhile is recorded no more.
    std::ranges::set_intersection(absent, read_recorded_paths(store.database()),
                                  std::back_inserter(missing));
  }
  return missing;
}

}  // namespace jobq::store
