#pragma once

#include <string_view>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::workers {

/// $JQ_LOCK_DIR, else the folder that all users of a host share.
fs::path gpu_lock_folder(const Environment& environment);

/// One device's two host-wide locks: the owner lock, which one worker holds at a time, and the use
/// lock, which every process tree on the device shares.
///
/// Other users can write to the folder, so its files are only ever opened to read, and never
/// through a link. Calls throw std::system_error if they cannot be opened.
class GpuLock {
 public:
  GpuLock(const fs::path& folder, std::string_view device);

  /// Takes the owner lock, or keeps it. Never waits.
  [[nodiscard]] bool try_own();
  [[nodiscard]] bool is_owned() const { return static_cast<bool>(owner_); }
  void release();

  /// Whether any process holds the use lock. Finding out takes that lock for an instant.
  [[nodiscard]] bool is_in_use() const;
  [[nodiscard]] const fs::path& use_path() const { return use_path_; }

 private:
  fs::path owner_path_;
  fs::path use_path_;
  File owner_;
  File folder_;
};

}  // namespace jobq::workers
