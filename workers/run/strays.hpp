#pragma once

#include <optional>
#include <string>
#include <string_view>

// When a keeper is killed, nothing holds its task's processes together any more. They are found
// again by a variable that they all inherit.

namespace jobq::workers {

inline constexpr std::string_view marker_variable = "JQ_MARKER";

/// Kills every process whose marker starts with `marker`, and those that dropped the variable but
/// descend from such a process or share its session. Waits a few seconds at most for them to go.
/// `session` is the dead keeper's, if that is known.
void kill_strays(const std::string& marker, std::optional<int> session = std::nullopt);

}  // namespace jobq::workers
