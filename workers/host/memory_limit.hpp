#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/file.hpp"

namespace jobq::workers {

/// Holds the descendants of the calling process, a keeper, to a limit.
class MemoryLimit {
 public:
  virtual ~MemoryLimit() = default;

  /// Where the task writes "0" between fork and exec to join its cgroup; -1 if there is none.
  [[nodiscard]] virtual int join_descriptor() const = 0;

  /// Whether the task has gone over. Asked a few times a second, and once more after the task ends.
  [[nodiscard]] virtual bool exceeded() = 0;
};

/// Enforced by a new cgroup `name` under `cgroups`, which goes with the object. If `cgroups` is
/// empty or the cgroup cannot be made, by sampling.
std::unique_ptr<MemoryLimit> limit_memory(std::int64_t bytes, const fs::path& cgroups,
                                          const std::string& name);

}  // namespace jobq::workers
