#pragma once

#include <string>
#include <string_view>

namespace jobq {

/// A word that a POSIX shell reads as exactly `text`. One that needs no quotes gets none.
std::string sh_word(std::string_view text);

/// The same for a path, which starts from the home folder of that shell unless it is absolute.
std::string sh_path(std::string_view path);

}  // namespace jobq
