#pragma once

#include <string>
#include <string_view>

namespace jobq::ml {

/// Text as UTF-8 without a byte-order mark. `encoding` is a name of iconv's. Throws Error, naming
/// the line of the first bytes that are not in it.
std::string to_utf8(std::string bytes, const std::string& encoding);

/// Without the spaces, tabs and no-break spaces at either end.
std::string_view trimmed(std::string_view text);

/// Equal for names that differ only in letter case or in the white space between their words.
std::string name_key(std::string_view name);

}  // namespace jobq::ml
