#pragma once

#include <cstdint>

#include "queue/model/state.hpp"

namespace jobq {

/// What a task's dependencies still have to do, as two counters, so that the end of one dependency
/// costs the same however many there are.
struct Waiting {
  enum class Verdict : std::uint8_t {
    possible,
    impossible,
    /// Impossible only because nothing failed, which counts as fine.
    unneeded
  };

  /// All after-failure dependencies together count as one.
  int unmet = 0;
  /// Unended after-failure dependencies; zero once one has failed.
  int may_yet_fail = 0;

  /// Counts a dependency as not ended. Add them all before ending any.
  void add(DependencyKind kind);

  /// `unneeded` says whether the dependency was itself skipped as unneeded.
  [[nodiscard]] Verdict end(DependencyKind kind, TaskState state, bool unneeded);
};

}  // namespace jobq
