#pragma once

#include <span>
#include <string>

namespace jobq {

/// Becomes the next `jq` on PATH, called with `words`. Returns only if there is none.
void pass_on_to_next_jq(std::span<const std::string> words);

}  // namespace jobq
