#pragma once

#include <optional>
#include <string>

// On another host, a path in the parameters leads to a copy. A checkpoint outlives that, so it
// records the path as the user wrote it. $JQ_COPIES relates the two.

namespace jobq::training {

/// Nullopt unless `path` lies in what the queue has given this task.
std::optional<std::string> path_as_written(const std::string& path);

/// Any other text stays as it is.
std::string path_on_this_host(const std::string& written);

}  // namespace jobq::training
