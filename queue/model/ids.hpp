#pragma once

#include <compare>
#include <cstdint>

namespace jobq {

/// Never reused, even after a task is pruned.
using TaskId = std::int64_t;

/// Every start of a worker gets a new id, so the id also tells incarnations apart.
using WorkerId = std::int64_t;

/// A machine that a pool has made, or a host that it has taken into use.
using MachineId = std::int64_t;

/// One process tree: a rank of one attempt at a task.
struct RunId {
  TaskId task = 0;
  int attempt = 0;
  int rank = 0;

  auto operator<=>(const RunId&) const = default;
};

}  // namespace jobq
