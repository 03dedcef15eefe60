#pragma once

#include <optional>
#include <string_view>

#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

namespace jobq {

/// One write transaction, with the time at which it happens and what must follow its commit.
class Writer {
 public:
  explicit Writer(Store& store)
      : db(store.database()), store_(store), transaction_(db), now_(store.clock().now()) {}

  Database& db;

  bool wake_workers = false;
  bool wake_waiters = false;

  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] Instant now() const { return now_; }

  /// Adds a row to the `events` view.
  void note(std::string_view kind, std::string_view detail, std::optional<TaskId> task,
            std::optional<WorkerId> worker = std::nullopt);

  /// Has a path in storage removed once the commit has made sure that no row names it.
  void trash(std::string_view path);

  /// Throws only if nothing was committed.
  void commit();

 private:
  Store& store_;
  Transaction transaction_;
  Instant now_;
  bool has_trash_ = false;
};

/// Removes the files of all the trash, also what a process that died has left.
void empty_trash(Store& store);

}  // namespace jobq
