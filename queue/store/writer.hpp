#pragma once

#include <optional>
#include <string_view>

#include "base/errors.hpp"
#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// One write transaction, with the time at which it happens and what must follow its commit.
class Writer {
 public:
  explicit Writer(Store& store)
      : db(store.database()), store_(store), transaction_(db), now_(store.clock().now()) {
    store.require_own_storage();
  }

  Database& db;

  bool wake_workers = false;
  bool wake_waiters = false;

  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] Instant now() const { return now_; }

  /// Adds a row to the `events` view.
  void note(std::string_view kind, std::string_view detail, std::optional<TaskId> task,
            std::optional<WorkerId> worker = std::nullopt);

  /// Lists a path in storage for `empty_trash`, which can follow once no row names it any more.
  void trash(std::string_view path);
  [[nodiscard]] bool has_trash() const { return has_trash_; }

  /// Throws only if nothing was committed.
  void commit();

 private:
  Store& store_;
  Transaction transaction_;
  Instant now_;
  bool has_trash_ = false;
};

/// Removes the files of all the trash, which can be slow. What it cannot do now stays listed.
void empty_trash(Store& store);

/// If `write` meets a full disk, gives up the reserve and calls it again. For what frees space.
auto even_on_a_full_disk(Store& store, const auto& write) {
  try {
    return write();
  } catch (const DiskFullError&) {
    if (!fs::remove(store.paths().reserve())) {
      throw;
    }
    return write();
  }
}

}  // namespace jobq::store
