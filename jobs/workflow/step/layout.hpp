#pragma once

#include <map>
#include <set>

#include "base/file.hpp"

namespace jobq::step {

/// What a container sees at each path, and where that lies on the host. It mounts nothing itself,
/// and changes nothing outside its `root`. Paths are absolute, and have been through place().
class Layout {
 public:
  enum class Kind {
    /// Under the root folder, so it goes when the step ends.
    own,
    host,
    volume,
  };

  struct Mount {
    fs::path source;
    Kind kind = Kind::own;
    bool read_only = false;
  };

  /// Starts with nothing but an empty `/`, which is `root` on the host.
  explicit Layout(const fs::path& root);

  /// Each comes after those above it.
  [[nodiscard]] const std::map<fs::path, Mount>& mounts() const { return mounts_; }
  /// The innermost one that holds `path`.
  [[nodiscard]] const std::pair<const fs::path, Mount>& mount_of(const fs::path& path) const;
  [[nodiscard]] fs::path source_of(const fs::path& path) const;

  /// Follows the links in `path` as the container would.
  [[nodiscard]] fs::path resolve(const fs::path& path) const;
  /// The same, but for its last part.
  [[nodiscard]] fs::path place(const fs::path& path) const;

  /// Whether the container finds the host's `path` there, with what is written in it.
  [[nodiscard]] bool shares(const fs::path& path) const;
  /// Whether it at least finds there what the host has now.
  [[nodiscard]] bool shows(const fs::path& path) const;

  /// Puts the host's `path` into the container's own folder above it.
  void show(const fs::path& path);
  /// Makes `folder` the container's own, with the host's entries in it.
  void open(const fs::path& folder);
  /// Takes the host's `path` away, so that whatever is made there is the container's own.
  void clear(const fs::path& path);
  void mount(const fs::path& path, Mount mount);

 private:
  [[nodiscard]] fs::path resolve(const fs::path& path, int& links_left) const;
  void drop_hosts_mounts(const fs::path& path);

  fs::path root_;
  std::map<fs::path, Mount> mounts_;
  std::set<fs::path> opened_;
};

}  // namespace jobq::step
