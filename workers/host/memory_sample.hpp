#pragma once

#include <cstdint>
#include <vector>

namespace jobq::workers {

/// Whether the descendants of `root` together hold more than `limit` bytes of memory.
///
/// A page that several of them share, as forked data loaders do, counts once. Mapped files do not
/// count, since the kernel can drop them at will.
bool descendants_hold_more_than(int root, std::int64_t limit);

/// In bytes, counted in the same way.
std::int64_t memory_held_by(const std::vector<int>& pids);

}  // namespace jobq::workers
