#include "queue/store/upkeep/copies.hpp"

#include <sys/stat.h>

#include "queue/model/pool.hpp"
#include "queue/store/pools/pools.hpp"

namespace jobq::store {

void notice_copy(Store& store) {
  const std::string file = store.paths().database();
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) {
    throw_errno("examine", file);
  }
  // Either may change alone: the path by a move, and the inode on some file systems at each mount.
  const Bindings here = {{":file", file}, {":inode", status.st_ino}};
  if (store.database().exists("SELECT 1 FROM jq_queue WHERE file = :file AND inode = :inode",
                              here)) {
    return;
  }
  Writer writer(store);
  if (writer.db.exists("SELECT 1 FROM jq_queue WHERE file <> :file AND inode <> :inode", here)) {
    leave_pools_alone(writer);
    Rows queue = writer.db.query("SELECT storage_folder FROM jq_queue");
    queue.next();
    mark_as_copy(writer.db, queue.text("storage_folder"), store.storage());
  }
  // A restore leaves the file unset. The original may be delivering the same ends, or have done so.
  writer.db.run(R"sql(
      UPDATE jq_notify_rule SET paused = 1
      WHERE (SELECT file IS NULL OR (file <> :file AND inode <> :inode) FROM jq_queue))sql",
                here);
  writer.db.run("UPDATE jq_queue SET file = :file, inode = :inode", here);
  writer.commit();
}

void mark_as_copy(Database& db, const fs::path& original_storage, const storage::Storage& storage) {
  // One beside the database may be a link, and a mount may be away just now.
  std::error_code missing;
  const bool is_shared = original_storage == storage.folder() ||
                         fs::equivalent(original_storage, storage.folder(), missing);
  db.run("UPDATE jq_queue SET copy_name = :name, has_originals_storage = :is_shared",
         {{":name", random_name()}, {":is_shared", is_shared}});
}

void leave_pools_alone(Writer& writer) {
  const std::string reason =
      "this queue was restored or copied, so its machines are left alone; resume it only if the "
      "original is no longer in use";
  for (const PoolRecord& pool : read_pools(writer.db)) {
    if (!is_dial_in(pool.spec) &&
        writer.db.run(R"sql(
            UPDATE jq_pool SET state = 'paused', reason = :reason, left_alone = 1
            WHERE name = :name AND NOT left_alone)sql",
                      {{":reason", reason}, {":name", pool.spec.name}}) > 0) {
      writer.note("pool-paused", "pool " + pool.spec.name + ": " + reason, std::nullopt);
    }
  }
}

bool is_left_alone(Database& db, const std::string& pool) {
  return db.exists("SELECT 1 FROM jq_pool WHERE name = :name AND left_alone", {{":name", pool}});
}

}  // namespace jobq::store
