#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/file.hpp"
#include "queue/model/ids.hpp"

namespace jobq::workers {

/// One worker's folder for what its runs have to say, until the queue has recorded it.
///
/// The worker and its keepers share a lock on it. Whoever else gets that lock knows that they are
/// all gone, and that no one else is recovering their work.
class Spool {
 public:
  /// For a worker that is starting.
  static Spool create(const fs::path& spools, WorkerId worker);

  /// For recovery; made if it is missing. Nullopt while someone holds the lock.
  static std::optional<Spool> take_over(const fs::path& spools, WorkerId worker);

  /// The workers that have a spool, dead or alive.
  static std::set<WorkerId> owners(const fs::path& spools);

  [[nodiscard]] const File& lock() const { return lock_; }

  /// The start of JQ_MARKER in all of this worker's runs. It is random, because a copy of a queue
  /// gives out the same ids as the original.
  [[nodiscard]] const std::string& marker() const { return marker_; }
  [[nodiscard]] std::string marker(const RunId& run) const { return marker_ + name_of(run) + "/"; }

  /// If so, whatever the worker's tasks wrote and nobody synced may be torn.
  [[nodiscard]] bool is_from_earlier_boot() const;

  [[nodiscard]] fs::path events(const RunId& run) const { return file(run, "events"); }
  [[nodiscard]] fs::path inputs(const RunId& run) const { return file(run, "inputs"); }
  [[nodiscard]] fs::path exit_record(const RunId& run) const { return file(run, "exit"); }
  [[nodiscard]] fs::path plain_exit_record() const { return folder_ / "plain-exit"; }
  /// Serves every run that has no inputs.
  [[nodiscard]] fs::path no_inputs() const { return folder_ / "no-inputs"; }
  /// Holds only `jq` and `jobq`, so that putting it first on a task's PATH hides nothing else.
  [[nodiscard]] fs::path bin() const { return folder_ / "bin"; }

  /// False once it has been purged, whole or in part.
  [[nodiscard]] bool is_whole() const;

  void forget(const RunId& run) const;
  void remove() const { remove_tree(folder_); }

 private:
  Spool(fs::path folder, File lock);

  static std::string name_of(const RunId& run);
  [[nodiscard]] fs::path file(const RunId& run, const char* kind) const {
    return folder_ / (name_of(run) + "." + kind);
  }

  fs::path folder_;
  File lock_;
  std::string marker_;
};

}  // namespace jobq::workers
