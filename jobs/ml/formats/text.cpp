#include "jobs/ml/formats/text.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

/// The number of the line that `text` ends in.
std::size_t last_line_number(std::string_view text) {
  std::size_t number = 1;
  for (char previous = 0; const char letter : text) {
    number += letter == '\r' || (letter == '\n' && previous != '\r') ? 1 : 0;
    previous = letter;
  }
  return number;
}

}  // namespace

std::string to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw Error("the encoding ", quote(encoding),
                " is unknown; give a name that 'iconv -l' lists, such as windows-1252 or utf-16");
  }
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened,
                                                                                    iconv_close);
  std::string text;
  text.reserve(bytes.size());
  std::array<char, 65536> buffer{};
  char* unread = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char* end = buffer.data();
    std::size_t room = buffer.size();
    const bool is_stuck =
        iconv(converter.get(), &unread, &left, &end, &room) == SIZE_MAX && errno != E2BIG;
    text.append(buffer.data(), end);
    if (is_stuck) {
      throw Error("line ", last_line_number(text), " is not ", encoding,
                  " text; mend that line, or name the file's encoding in the parameter 'encoding', "
                  "such as windows-1252 (Excel's CSV) or utf-16 (its Unicode text)");
    }
  }
  constexpr std::string_view byte_order_mark = "\uFEFF";
  text.erase(0, text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  return text;
}

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00A0"}) {
      text.remove_prefix(text.starts_with(space) ? space.size() : 0);
      text.remove_suffix(text.ends_with(space) ? space.size() : 0);
    }
  }
  return text;
}

std::string name_key(std::string_view name) {
  std::string key;
  for (name = trimmed(name); !name.empty();) {
    const bool no_break_space = name.starts_with("\u00A0");
    const bool space = no_break_space || static_cast<unsigned char>(name.front()) <= ' ';
    if (!space || !key.ends_with(' ')) {
      key += space ? ' ' : name.front();
    }
    name.remove_prefix(no_break_space ? 2 : 1);
  }
  return lowercase(key);
}

}  // namespace jobq::ml
