#pragma once

#include "queue/protocol/tree.hpp"

namespace jobq::workers {

/// What a folder should hold after two hosts have each changed it from `base`. If both have changed
/// a file, the later write wins, and a write wins over a removal. All are sorted.
protocol::Tree merge_trees(const protocol::Tree& base, const protocol::Tree& ours,
                           const protocol::Tree& theirs);

}  // namespace jobq::workers
