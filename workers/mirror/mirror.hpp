#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "queue/storage/storage.hpp"
#include "workers/mirror/path_locks.hpp"
#include "workers/mirror/transfers.hpp"

namespace jobq::workers {

/// A host's own copies of what its runs need and make, laid out as the queue's storage is. The
/// workers of a host share it, so nothing is sent there twice. Any thread may use it.
class Mirror {
 public:
  Mirror(storage::Storage storage, std::shared_ptr<Pipe> pipe);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  [[nodiscard]] const storage::Storage& storage() const { return storage_; }
  [[nodiscard]] Transfers& transfers() { return transfers_; }
  [[nodiscard]] PathLocks new_locks() const { return PathLocks(storage_.resolve("locks")); }

  /// What a task's output held when an attempt began on this host, is listed in here.
  static std::string baselines(TaskId task) { return "baselines/" + std::to_string(task); }
  /// Holds downloads that are not complete.
  static constexpr std::string_view partials = "partials";

  /// Scratch disks are purged. A run that was under way then finds its baseline gone, and is lost.
  void remake_if_purged() const noexcept;

  /// Removes, in the background, the copies that have served their purpose.
  void tidy_soon() const { untidy_.raise(); }

  /// The same now, and with as many useful copies as it takes to have room for `bytes`. What the
  /// queue cannot be asked about stays.
  void tidy(std::int64_t bytes = 0) noexcept;

 private:
  void tidy_when_asked();

  storage::Storage storage_;
  Transfers transfers_;
  Flag untidy_;
  Flag closing_;
  std::jthread janitor_;
};

}  // namespace jobq::workers
