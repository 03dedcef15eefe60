#include "queue/store/store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <format>
#include <utility>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/processes.hpp"
#include "queue/storage/queue_owner.hpp"
#include "queue/storage/volumes.hpp"
#include "queue/store/records.hpp"
#include "queue/store/upkeep/copies.hpp"

namespace jobq::store {
namespace {

// The database holds submitters' environments, and logs and results are nobody else's business.
constexpr mode_t private_folder = 0700;
constexpr mode_t private_file = 0600;

void prepare_file(const storage::QueuePaths& paths) {
  const fs::path& file = paths.database();
  if (fs::exists(file) && !fs::is_regular_file(file)) {
    throw_not_a_queue(file, fs::is_directory(file) ? "it is a folder" : "it is not a plain file");
  }
  // SQLite takes a file of one byte for an empty database, and would overwrite it.
  if (fs::exists(file) && fs::file_size(file) == 1) {
    throw NotADatabaseError("too short");
  }
  create_folders_durably(file.parent_path(), private_folder);
  storage::require_ownership(paths, host_name(), is_network_file_system(file.parent_path()));
  // O_EXCL: closing a descriptor of an existing queue would drop this process's locks on it.
  const File created(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_file));
  if (!created && errno != EEXIST) {
    throw_errno("create the queue", file);
  }
}

}  // namespace

Store::Store(storage::QueuePaths paths, const Patience& patience, const Clock& clock)
    : paths_(std::move(paths)), clock_(clock) {
  try {
    prepare_file(paths_);
    open(patience);
  } catch (const NotADatabaseError&) {
    throw_not_a_queue(paths_.database(), "it is not an SQLite database");
  } catch (const DiskFullError&) {
    if (!fs::remove(paths_.reserve())) {
      throw;
    }
    open(patience);
  } catch (const BusyError&) {
    throw;
  } catch (const StoreError& error) {
    const bool is_usable = ::access(paths_.database().c_str(), R_OK | W_OK) == 0 &&
                           ::access(paths_.database().parent_path().c_str(), W_OK) == 0;
    throw StoreError("cannot open '" + paths_.database().string() + "': " + error.what() + "; " +
                     (is_usable ? "it may be cut off or damaged, so restore it from a backup"
                                : "check the permissions of the file and its folder"));
  }
}

void Store::open(const Patience& patience) {
  database_ = std::make_unique<Database>(paths_.database(), patience);
  const int version = checked_version(*database_, paths_.database());
  database_->use_wal();
  if (version < schema_version()) {
    migrate(*database_, paths_.database());
  }
  prepare_local_folder();
  notice_copy(*this);
  if (Rows copy = database_->query("SELECT * FROM jq_queue"); copy.next()) {
    copy_name_ = copy.text("copy_name");
    originals_storage_ = copy.flag("has_originals_storage") ? copy.text("storage_folder") : "";
  }
  prepare_default_storage();
  if (!is_network_file_system(paths_.database().parent_path())) {
    storage::mark_as_on_own_disk(paths_, host_name());
  }
}

void Store::prepare_local_folder() {
  if (Rows queue = database_->query("SELECT id FROM jq_queue"); queue.next()) {
    id_ = queue.text("id");
  }
  if (!fs::exists(paths_.local())) {
    create_folders_durably(paths_.local(), private_folder);
    keep_reserve(paths_.reserve());
  }
}

void Store::require_own_storage() const {
  if (!originals_storage_.empty()) {
    throw UsageError(std::format(
        "this queue is a copy, and its storage '{0}' is the original's; copy that folder into "
        "another, and run 'jq init --storage' with that one, or, if the original is out of use, "
        "with '{1}'",
        originals_storage_.string(), originals_storage_.parent_path().string()));
  }
}

void Store::prepare_default_storage() {
  std::string recorded_folder;
  {
    Rows queue = database_->query("SELECT storage_root, storage_folder FROM jq_queue");
    queue.next();
    if (!queue.is_null("storage_root")) {
      return;  // Never made here: its absence means that a mount is missing.
    }
    recorded_folder = queue.text("storage_folder");
  }
  const storage::Storage beside(paths_.default_storage(), id_);
  // If its place is there and it is not, that is a mount point, or a link to one.
  if (recorded_folder == beside.folder().string() &&
      fs::exists(fs::symlink_status(paths_.default_storage()))) {
    return;
  }
  create_folders_durably(paths_.default_storage(), private_folder);
  beside.create();
  if (recorded_folder != beside.folder().string()) {
    Transaction transaction(*database_);
    database_->run("UPDATE jq_queue SET storage_folder = :folder WHERE storage_root IS NULL",
                   {{":folder", beside.folder().string()}});
    transaction.commit();
  }
}

fs::path Store::storage_root() {
  Rows queue = database_->query("SELECT storage_root FROM jq_queue");
  queue.next();
  return queue.is_null("storage_root") ? paths_.default_storage()
                                       : fs::path(queue.text("storage_root"));
}

void Store::set_storage_root(const fs::path& root) {
  const fs::path absolute = fs::weakly_canonical(fs::absolute(root));
  const storage::Storage target(absolute, id_);
  Transaction transaction(*database_);
  const storage::Storage current = storage();
  const bool is_copy = !originals_storage_.empty();
  if (target.folder() == current.folder() && !is_copy) {
    return;
  }
  for (const WorkerRecord& worker : present_workers(*database_)) {
    // No worker can have joined such a copy: these are the original's.
    if (!is_copy && !is_known_dead(worker.process)) {
      throw UserError("cannot change the storage while worker " + worker.name +
                      " is running; stop it first, or run 'jq drain --wait'");
    }
  }
  if (!target.is_present() && (fs::exists(current.resolve(storage::volumes_folder)) ||
                               database_->exists("SELECT 1 FROM jq_task WHERE attempt > 0 OR "
                                                 "coalesce(upload, attachment) IS NOT NULL"))) {
    throw UserError(std::format(
        "the queue already has files; {} the folder '{}' into '{}', then run this again",
        is_copy ? "copy" : "move", current.folder().string(), absolute.string()));
  }
  target.create();
  database_->run(R"sql(
      UPDATE jq_queue
      SET storage_root = :root, storage_folder = :folder, has_originals_storage = 0)sql",
                 {{":root", absolute.string()}, {":folder", target.folder().string()}});
  transaction.commit();
  originals_storage_.clear();
}

}  // namespace jobq::store
