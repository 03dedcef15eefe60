#include "queue/store/upkeep/restore.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <format>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "queue/storage/file_marks.hpp"
#include "queue/storage/queue_owner.hpp"
#include "queue/store/upkeep/after_restore.hpp"
#include "queue/store/upkeep/audit.hpp"
#include "queue/store/upkeep/backup.hpp"
#include "queue/store/upkeep/copies.hpp"

namespace jobq::store {
namespace {

[[noreturn]] void refuse(const fs::path& backup, const std::string& why) {
  throw UsageError("cannot restore " + quote(backup.string()) + ": " + why);
}

void require_sound(const fs::path& backup) {
  const std::string not_one = "it is not a jobq backup; name a file that 'jq backup' wrote";
  if (!fs::exists(backup)) {
    refuse(backup, "there is no such file; check its name");
  }
  if (!fs::is_regular_file(backup)) {
    refuse(backup, not_one);
  }
  if (::access(backup.c_str(), R_OK) != 0) {
    refuse(backup, "it cannot be read; check its permissions");
  }
  try {
    Database source(backup, {});
    const std::int64_t mark = source.integer("PRAGMA application_id").value();
    if (mark != storage::backup_mark && mark != storage::queue_mark) {
      refuse(backup, not_one);
    }
    if (const auto format = source.integer("PRAGMA user_version"); format > schema_version()) {
      refuse(backup, std::format("it has format {}, and this jobq knows formats up to {}; use a "
                                 "newer jobq",
                                 format.value(), schema_version()));
    }
    if (const std::vector<std::string> damage = find_damage(source); !damage.empty()) {
      throw StoreError(damage.front());
    }
  } catch (const NotADatabaseError&) {
    refuse(backup, not_one);
  } catch (const StoreError& error) {
    refuse(backup, std::format("it is cut off or damaged ({}); use another backup", error.what()));
  }
}

/// A backup is read in the format that it has.
bool has_files(Database& backup) {
  return backup.exists("SELECT 1 FROM jq_task WHERE attempt > 0 OR upload IS NOT NULL") ||
         (backup.integer("PRAGMA user_version") > 1 &&
          backup.exists("SELECT 1 FROM jq_task WHERE attachment IS NOT NULL"));
}

/// Unset: beside the database.
std::optional<fs::path> find_storage(const storage::QueuePaths& queue, const fs::path& backup,
                                     const RestoreOptions& options) {
  Database source(backup, {});
  Rows row = source.query("SELECT id, storage_root, storage_folder FROM jq_queue");
  row.next();
  std::optional<fs::path> named;
  if (!options.storage_root.empty()) {
    named = fs::weakly_canonical(fs::absolute(options.storage_root));
  }
  std::optional<fs::path> root = named;
  if (!named && !row.is_null("storage_root")) {
    root = row.text("storage_root");
  }
  const storage::Storage storage(root.value_or(queue.default_storage()), row.text("id"));
  if (storage.is_present()) {
    return root;
  }
  if (!options.without_storage && (has_files(source) || root != named)) {
    throw UserError(
        std::format("a backup holds no checkpoints, outputs or logs, and its storage, which was "
                    "'{}', is not at "
                    "'{}'; put it there, name the folder that holds it with --storage, or add "
                    "--without-storage",
                    row.text("storage_folder"), storage.folder().string()));
  }
  return named;  // Never the recorded one, which may be a mount that is away.
}

/// Every connection holds a lock on the file while it is open, and a new one waits for this lock.
File lock_out_all_others(const storage::QueuePaths& queue) {
  const fs::path& path = queue.database();
  create_folders_durably(path.parent_path(), 0700);
  storage::require_ownership(queue, host_name(), is_network_file_system(path.parent_path()));
  File file = File::open(path, O_RDWR | O_CREAT, 0600);
  struct flock whole{.l_type = F_WRLCK};
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &whole) == 0) {
    return file;
  }
  if (errno != EAGAIN && errno != EACCES) {
    throw_errno("lock", path);
  }
  ::fcntl(file.descriptor(), F_OFD_GETLK, &whole);
  throw UserError(std::format(
      "{} has the queue open; stop its workers, 'jq pool run', 'jq web' and any sqlite3 first",
      whole.l_pid > 0 ? std::format("process {}", whole.l_pid) : "another process"));
}

/// With its WAL, which has the recent commits.
void copy_raw(const fs::path& database, const fs::path& copy) {
  for (const char* suffix : {"", "-wal"}) {
    if (fs::exists(database.string() + suffix)) {
      fs::copy_file(database.string() + suffix, copy.string() + suffix);
      sync_path(copy.string() + suffix);
    }
  }
  sync_path(copy.parent_path());
}

/// In place: after a rename, a process that was waiting for the lock would pair the old file with
/// the new WAL. The header goes first and comes last, so a crash leaves nothing that passes for a
/// queue.
void overwrite(const File& file, const fs::path& path, const fs::path& draft) {
  constexpr std::int64_t header = 100;
  constexpr std::size_t piece = 1 << 20;
  const File source = File::open(draft, O_RDONLY);
  file.write(std::string(header, '\0'));
  if (::ftruncate(file.descriptor(), header) != 0) {
    throw_errno("truncate", path);
  }
  file.sync();
  for (const char* suffix : {"-wal", "-shm", "-journal"}) {
    fs::remove(path.string() + suffix);
  }
  sync_path(path.parent_path());
  for (std::int64_t offset = header; offset < source.size(); offset += piece) {
    file.write(source.read_at(offset, piece));
  }
  file.sync();
  ::lseek(file.descriptor(), 0, SEEK_SET);
  file.write(source.read_at(0, header));
  file.sync();
}

Restored prepare(const fs::path& draft, const storage::QueuePaths& queue, const fs::path& backup,
                 const std::optional<fs::path>& root, const fs::path& replaced) {
  fs::path original;
  fs::path original_storage;
  {
    Database source(backup, {});
    if (Rows row = source.query("SELECT file, storage_folder FROM jq_queue"); row.next()) {
      original = row.text("file");
      original_storage = row.text("storage_folder");
    }
    copy_database(source, draft, storage::queue_mark);
  }
  // Whether it is a copy depends on where it ends up, and not on where the draft is.
  Database(draft, {}).run("UPDATE jq_queue SET file = NULL");
  Store store{storage::QueuePaths(draft)};  // This migrates it.
  const storage::Storage storage(root.value_or(queue.default_storage()), store.id());
  if (!root) {
    create_folders_durably(queue.default_storage(), 0700);
  }
  storage.create();
  Restored restored = settle_after_restore(store, storage, replaced);
  store.database().run(
      "UPDATE jq_queue SET file = NULL, storage_root = :root, storage_folder = :folder",
      {{":root", null_if_empty(root.value_or("").native())},
       {":folder", storage.folder().string()}});
  if (original != queue.database() && fs::exists(original)) {
    mark_as_copy(store.database(), original_storage, storage);
  }
  store.database().run("PRAGMA wal_checkpoint(TRUNCATE)");
  return restored;
}

Restored replace_queue(const storage::QueuePaths& queue, const fs::path& backup,
                       const RestoreOptions& options) {
  const fs::path& path = queue.database();
  const std::optional<fs::path> root = find_storage(queue, backup, options);
  const File file = lock_out_all_others(queue);
  if (file.size() > 0 && !options.replace) {
    throw UsageError(quote(path.string()) +
                     " exists; add --force to replace it, which keeps a copy, or name a new file "
                     "with --queue");
  }
  const fs::path replaced = file.size() > 0 ? path.string() + ".replaced-" + random_name() : "";
  const fs::path workshop = path.string() + ".restoring";
  Restored restored;
  try {
    remove_tree(workshop);
    create_folders_durably(workshop, 0700);
    if (!replaced.empty()) {
      copy_raw(path, replaced);
    }
    restored = prepare(workshop / "queue.db", queue, backup, root, replaced);
  } catch (...) {
    remove_tree(workshop);
    if (!replaced.empty()) {
      remove_tree(replaced);
      remove_tree(replaced.string() + "-wal");
    }
    throw;
  }
  overwrite(file, path, workshop / "queue.db");
  remove_tree(workshop);
  restored.replaced = replaced;
  return restored;
}

}  // namespace

Restored restore(const storage::QueuePaths& queue, const fs::path& backup,
                 const RestoreOptions& options) {
  const fs::path source = fs::absolute(backup);
  if (fs::exists(queue.database()) && !fs::is_regular_file(queue.database())) {
    throw_not_a_queue(queue.database(), "it is not a plain file");
  }
  if (std::error_code absent; fs::equivalent(source, queue.database(), absent)) {
    refuse(source, "it is the queue itself; name the queue to make with --queue");
  }
  require_sound(source);
  Restored restored = replace_queue(queue, source, options);
  const Store opened(queue);  // It makes the folders beside it, and records where it is.
  return restored;
}

}  // namespace jobq::store
