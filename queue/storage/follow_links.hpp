#pragma once

#include <functional>

#include "base/file.hpp"

// A checkpoint holds no links, since what they lead to may change or go, and is not on other hosts.

namespace jobq::storage {

/// Copies a file to `target`, or a folder's content into it. A link gives what it leads to, and
/// nothing if it dangles. `check` is shown each file and folder before it is opened, and may throw.
/// Throws UsageError for a folder that holds `target`, and for a link that leads in a circle.
void copy_following_links(const fs::path& source, const fs::path& target,
                          const std::function<void(const fs::path&)>& check = {});

}  // namespace jobq::storage
