#pragma once

#include <optional>
#include <string>

#include "queue/model/pool.hpp"

// What a task asks of a pool, before there is any machine to look at.

namespace jobq {

/// Whether it needs GPUs, and all the pool's machines have the same ones.
bool needs_shared_gpus(const PoolSpec& pool, const Needs& needs);

/// Whether all of a task's ranks must be on one machine, as rented ones cannot reach each other.
bool keeps_ranks_together(const PoolSpec& pool, const Needs& needs);

/// How many of a task's ranks each new machine must hold.
int ranks_per_machine(const PoolSpec& pool, const Needs& needs);

/// What that many ranks need together.
Needs needs_of_ranks(Needs needs, int ranks);

/// Why the pool's options rule out such a task: "needs 8 CPUs, and the pool has --cpus 4".
std::optional<std::string> explain_misfit(const PoolSpec& pool, const Needs& needs);

}  // namespace jobq
