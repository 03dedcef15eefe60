#pragma once

#include <string>
#include <string_view>
#include <vector>

// Small jobs on text that people wrote.

namespace jobq {

/// Without the ASCII white space at either end.
std::string_view trim(std::string_view text);

/// Of ASCII letters only, whatever the locale.
std::string lowercase(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Keeps empty parts, so empty text gives one.
std::vector<std::string> split(std::string_view text, char separator);
std::vector<std::string> nonempty_parts(std::string_view text, char separator);

std::string first_line(std::string_view text);

bool is_utf8(std::string_view text);

/// For a message: in single quotes, cut short if long, and with control characters and stray bytes
/// written as `\x1b`, so that it cannot act on a terminal.
std::string quote(std::string_view text);

}  // namespace jobq
