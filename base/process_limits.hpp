#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.hpp"

// A task has its submitter's umask and soft limits. They travel in JQ_UMASK and JQ_LIMITS.

namespace jobq {

/// As `022`. No other thread may be making files.
std::string describe_own_umask();

/// As `core=0 nofile=4096 stack=unlimited`.
std::string describe_own_limits();

class ProcessLimits {
 public:
  /// Throws UserError if one of the two variables cannot be read.
  explicit ProcessLimits(const Environment& environment);

  /// To this process, within its hard limits. It makes system calls only, so it may follow a vfork.
  void apply() const;

 private:
  std::optional<mode_t> umask_;
  std::vector<std::pair<int, rlim_t>> limits_;
};

}  // namespace jobq
