#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace jobq {

/// `text` as it may be shown on one line of a terminal: control characters, characters that reorder
/// a line, and bytes that are not UTF-8 are spelled out, as `\n`, `\x1b` or `\u202e`.
std::string printable(std::string_view text);

/// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

/// How many columns printable text takes.
std::size_t display_width(std::string_view text);

/// Printable text cut to `width` columns, ending in an ellipsis if anything was cut.
std::string shortened(std::string_view text, std::size_t width);

std::string_view without_last_character(std::string_view text);

/// Breaks printable text at spaces. A word wider than `width` gets a line of its own.
std::vector<std::string> wrapped(std::string_view text, std::size_t width);

}  // namespace jobq
