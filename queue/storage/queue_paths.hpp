#pragma once

#include <string_view>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::storage {

/// The database and what lies beside it. Every name starts with the database's own.
class QueuePaths {
 public:
  /// Links are resolved, so that every spelling of a queue's path leads to the same files.
  explicit QueuePaths(const fs::path& database)
      : database_(fs::weakly_canonical(fs::absolute(database))) {}

  /// `option` (from `--queue`) if it is not empty, else $JQ_QUEUE, else the user's default queue.
  static QueuePaths choose(std::string_view option, const Environment& environment);

  [[nodiscard]] const fs::path& database() const { return database_; }
  /// The storage root, unless `jq init` named another.
  [[nodiscard]] fs::path default_storage() const { return database_.string() + ".storage"; }
  /// What matters only on the queue's host.
  [[nodiscard]] fs::path local() const { return database_.string() + ".local"; }

  /// Rung when a worker may have something to start or stop.
  [[nodiscard]] fs::path work_bell() const { return local() / "work.bell"; }
  /// Rung when a task has started or ended.
  [[nodiscard]] fs::path task_bell() const { return local() / "task.bell"; }
  [[nodiscard]] fs::path reserve() const { return local() / "reserve"; }
  [[nodiscard]] fs::path owner() const { return local() / "host"; }
  [[nodiscard]] fs::path spools() const { return local() / "spool"; }

 private:
  fs::path database_;
};

}  // namespace jobq::storage
