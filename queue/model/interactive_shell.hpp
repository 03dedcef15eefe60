#pragma once

#include <string_view>

namespace jobq {

/// The task of `jq shell` is known by its command, which is `jobq` and then this word.
inline constexpr std::string_view serve_shell_word = "serve-shell";

}  // namespace jobq
