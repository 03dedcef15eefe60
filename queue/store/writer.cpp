#include "queue/store/writer.hpp"

#include <fcntl.h>

#include <set>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "queue/storage/bell.hpp"
#include "queue/storage/notifier_lock.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/notify/notifications.hpp"

namespace jobq::store {
namespace {

/// Or a power cut would bring back files that no row names any more.
void sync_removals(const storage::Storage& storage, const std::vector<std::string>& paths) {
  std::set<fs::path> folders;
  for (const std::string& path : paths) {
    folders.insert(storage.resolve(path).parent_path());
  }
  for (const fs::path& folder : folders) {
    if (const File opened = File::open_if_exists(folder, O_RDONLY)) {
      opened.sync();
    }
  }
}

}  // namespace

void Writer::note(std::string_view kind, std::string_view detail, std::optional<TaskId> task,
                  std::optional<WorkerId> worker) {
  db.run(
      R"sql(
      INSERT INTO jq_event (at_ms, task, worker, kind, detail)
      VALUES (:now, :task, :worker, :kind, :detail))sql",
      {{":now", now_}, {":task", task}, {":worker", worker}, {":kind", kind}, {":detail", detail}});
}

void Writer::trash(std::string_view path) {
  db.run("INSERT OR IGNORE INTO jq_trash (path) VALUES (:path)", {{":path", path}});
  has_trash_ = true;
}

void Writer::commit() {
  // Every writer looks, so even a heartbeat picks up what a crash has left undelivered.
  const std::vector<RuleId> rules = rules_to_deliver(db, now_);
  transaction_.commit();
  if (wake_workers) {
    storage::ring_bell(store_.paths().work_bell());
  }
  if (wake_waiters) {
    storage::ring_bell(store_.paths().task_bell());
  }
  for (const RuleId rule : rules) {
    storage::wake_notifier(store_.paths(), rule);
  }
}

void empty_trash(Store& store) {
  store.require_own_storage();
  Database& db = store.database();
  const storage::Storage storage = store.storage();
  if (!storage.is_present()) {
    return;
  }
  std::vector<std::string> paths = db.texts("SELECT path FROM jq_trash");
  std::erase_if(paths, [&](const std::string& path) {
    // Another process may have removed it meanwhile, and a retried task may have made it anew.
    return !db.exists("SELECT 1 FROM jq_trash WHERE path = :path", {{":path", path}}) ||
           !remove_tree(storage.resolve(path));
  });
  if (paths.empty()) {
    return;
  }
  try {
    sync_removals(storage, paths);
    Transaction transaction(db);
    db.run("DELETE FROM jq_trash WHERE path IN (SELECT value FROM json_each(:paths))",
           {{":paths", to_column(paths)}});
    transaction.commit();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): they are removed again.
  }
}

}  // namespace jobq::store
