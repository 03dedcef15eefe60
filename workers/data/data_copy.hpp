#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workers/mirror/mirror.hpp"

namespace jobq::workers {

/// The folder in a mirror that holds one data set.
///
///     source              its path on the queue's host
///     versions/NAME/      a whole copy, which never changes; versions share their equal files
///     versions/DIGEST.partial/, parts/    what has arrived of the next, and of its large files
///     current             which version is the latest
///     check, progress, synced             of the latest update
///
/// A run holds the right to use the folder and its version. Changes take the right to transfer.
class DataCopy {
 public:
  static constexpr std::string_view all = "data";
  /// In the mirror.
  static std::string path_of(const std::string& source);

  DataCopy(const Mirror& mirror, std::string path) : mirror_(mirror), path_(std::move(path)) {}

  struct Current {
    std::string version;
    /// Of the source's entries, and of the version's own, as file systems keep times differently.
    std::uint64_t source_digest = 0;
    std::uint64_t own_digest = 0;
    /// The last check that found the two alike.
    std::string check;
  };

  [[nodiscard]] std::optional<Current> current() const;
  void set_current(const Current& current) const;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] fs::path folder() const { return mirror_.storage().resolve(path_); }
  [[nodiscard]] std::string path_of_version(const std::string& name) const;
  [[nodiscard]] fs::path version(const std::string& name) const;
  [[nodiscard]] fs::path parts() const { return folder() / "parts"; }
  [[nodiscard]] std::vector<std::string> versions() const;

  /// Unless a run uses it.
  void remove_version(const std::string& name) const;
  /// The whole versions but the current one, as their last runs have ended. For the sweep.
  void remove_old_versions() const;

  /// Files are not synced one by one. This marks those that have arrived so far as safe.
  void sync() const;
  /// Before an update. After a power cut, a later file may have the right size and other bytes.
  void discard_unsynced() const;

 private:
  const Mirror& mirror_;
  std::string path_;
};

inline constexpr std::string_view partial_suffix = ".partial";

}  // namespace jobq::workers
