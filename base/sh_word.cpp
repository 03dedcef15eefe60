#include "base/sh_word.hpp"

#include "base/text.hpp"

namespace jobq {

std::string sh_word(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@+,";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) {
    return std::string(text);
  }
  return "'" + join(split(text, '\''), R"('\'')") + "'";
}

std::string sh_path(std::string_view path) {
  if (path.starts_with('/')) {
    return sh_word(path);
  }
  if (path == "~") {
    return R"("$HOME")";
  }
  return R"("$HOME"/)" + sh_word(path.substr(path.starts_with("~/") ? 2 : 0));
}

}  // namespace jobq
