#pragma once

#include <memory>
#include <string>

#include "base/clock.hpp"
#include "queue/storage/queue_paths.hpp"
#include "queue/storage/storage.hpp"
#include "queue/store/database.hpp"
#include "queue/store/schema.hpp"

namespace jobq::store {

/// An open queue. Processes on one host may share the file; use one Store per thread.
///
/// What can be done with it is in the headers beside this one: batch.hpp adds tasks, exchange.hpp
/// serves workers, control.hpp and prune.hpp change tasks. Each call there is one transaction.
class Store {
 public:
  /// Opens the queue, creating or migrating it as needed. A file that is no queue, or is from a
  /// newer jobq, is left untouched and refused with a UserError. `clock` must outlive the Store.
  explicit Store(storage::QueuePaths paths, const Patience& patience = {},
                 const Clock& clock = system_clock());

  [[nodiscard]] const storage::QueuePaths& paths() const { return paths_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  /// Random, and fixed for the queue's life.
  [[nodiscard]] const std::string& id() const { return id_; }

  /// Empty unless this is a copy of another queue, whose id it has too.
  [[nodiscard]] const std::string& copy_name() const { return copy_name_; }
  /// Throws UsageError if this is a copy that has the original's storage. Each would prune and
  /// overwrite the other's files.
  void require_own_storage() const;

  [[nodiscard]] fs::path storage_root();
  [[nodiscard]] storage::Storage storage() { return {storage_root(), id_}; }

  /// Keeps files under `root` from now on. Throws UserError if a worker is running, or if the queue
  /// has files that the user has not moved there.
  void set_storage_root(const fs::path& root);

  /// For queue/store/ alone: no SQL is written anywhere else.
  [[nodiscard]] Database& database() { return *database_; }

 private:
  void open(const Patience& patience);
  void prepare_local_folder();
  void prepare_default_storage();

  storage::QueuePaths paths_;
  const Clock& clock_;
  std::unique_ptr<Database> database_;
  std::string id_;
  std::string copy_name_;
  /// Empty unless it is the original's.
  fs::path originals_storage_;
};

}  // namespace jobq::store
