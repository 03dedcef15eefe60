#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

// Numbers as the kernel and systemd write them.

namespace jobq::workers {

/// The number that `text` starts with, after any blanks; nullopt for a word such as "max".
inline std::optional<std::int64_t> leading_number(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) {
    text.remove_prefix(1);
  }
  std::int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
    return std::nullopt;
  }
  return number;
}

/// The number on the line that starts with `key`. Include the separator: "RssAnon:", "oom ".
inline std::optional<std::int64_t> keyed_number(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at == 0 || text[at - 1] == '\n') {
      return leading_number(text.substr(at + key.size()));
    }
  }
  return std::nullopt;
}

}  // namespace jobq::workers
