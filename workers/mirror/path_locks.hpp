#pragma once

#include <cstdint>
#include <stop_token>
#include <string_view>

#include "base/file.hpp"

namespace jobq::workers {

/// One holder's locks on the paths of a mirror, which the workers of a host share. They are bytes
/// of one file, so a run with a thousand inputs needs one descriptor. All go when this does.
class PathLocks {
 public:
  enum class Right : std::uint8_t {
    /// Shared by the runs that need the path. Its remover takes it alone.
    use,
    /// To bring it up to date.
    transfer,
    /// Shared by the runs whose output it is.
    write
  };
  enum class Kind : std::uint8_t { shared, alone };

  explicit PathLocks(const fs::path& file);

  [[nodiscard]] bool try_take(std::string_view path, Right right, Kind kind) const;
  /// Waits, and throws if stopped.
  void take(std::string_view path, Right right, Kind kind, const std::stop_token& stop) const;
  void release(std::string_view path, Right right) const;

 private:
  [[nodiscard]] bool try_set(std::string_view path, Right right, short type) const;

  File file_;
};

}  // namespace jobq::workers
