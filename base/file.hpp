#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Everything here throws std::system_error, naming the path, when the system refuses.

namespace jobq {

namespace fs = std::filesystem;

[[noreturn]] void throw_errno(std::string_view action, const fs::path& path);

/// Owns a file descriptor.
class File {
 public:
  File() = default;
  explicit File(int descriptor, fs::path path = {})
      : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// As open(2), always with O_CLOEXEC.
  static File open(const fs::path& path, int flags, mode_t mode = 0666);

  /// The same, but a file that does not exist gives a closed File.
  static File open_if_exists(const fs::path& path, int flags);

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] int release() { return std::exchange(descriptor_, -1); }

  [[nodiscard]] std::int64_t size() const;
  /// Up to `limit` bytes; empty at the end of the file.
  [[nodiscard]] std::string read_at(std::int64_t offset, std::size_t limit) const;
  /// From the current position to the end. Works on pipes and /proc too.
  [[nodiscard]] std::string read_rest() const;
  void write(std::string_view bytes) const;
  void sync() const;
  /// As flock(2) with LOCK_SH or LOCK_EX, without waiting; false if another holds it.
  [[nodiscard]] bool try_lock(int kind) const;

 private:
  int descriptor_ = -1;
  fs::path path_;
};

/// Nullopt if there is no such file.
std::optional<std::string> read_file(const fs::path& path);

/// Not atomic and not synced.
void write_file(const fs::path& path, std::string_view bytes);

/// Writes aside, syncs, renames and syncs the folder: a reader or a crash sees all or nothing.
void replace_file(const fs::path& path, std::string_view bytes);

/// Syncs one file or folder.
void sync_path(const fs::path& path);

/// Syncs a folder and all in it. Links are not followed.
void sync_tree(const fs::path& folder);

/// Copies a folder aside, syncs it and renames it to `to`, which must not exist.
void copy_tree(const fs::path& from, const fs::path& to);

/// Makes `folder` and the missing ones above it, so that they survive a crash.
void create_folders_durably(const fs::path& folder, mode_t mode = 0777);

/// Removes all it can, read-only folders included; false if something is left. Never throws.
bool remove_tree(const fs::path& path) noexcept;

/// 16 random hexadecimal digits, for names that must not collide.
std::string random_name();

}  // namespace jobq
