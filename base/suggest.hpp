#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobq {

/// The one of `names` that `typed` most likely stands for: a slip of a letter or two away, whatever
/// the case, or the start of it. Nullopt if none is close.
std::optional<std::string> nearest_name(std::string_view typed,
                                        const std::vector<std::string>& names);

/// "; did you mean 'x'?" to end a message with, or "". `prefix`, such as "--", goes before the
/// name.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names,
                         std::string_view prefix = "");

}  // namespace jobq
