#include "clients/top/keys.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/terminal/text.hpp"

namespace jobq::top {
namespace {

constexpr std::string_view paste_start = "\x1b[200~";
constexpr std::string_view paste_end = "\x1b[201~";

/// As xterm, the Linux console, tmux and rxvt send them.
const std::map<std::string_view, Key::Kind>& named_keys() {
  using enum Key::Kind;
  static const std::map<std::string_view, Key::Kind> keys{
      {"\x1b[A", up},       {"\x1bOA", up},         {"\x1b[B", down},  {"\x1bOB", down},
      {"\x1b[D", left},     {"\x1bOD", left},       {"\x1b[C", right}, {"\x1bOC", right},
      {"\x1b[5~", page_up}, {"\x1b[6~", page_down}, {"\x02", page_up}, {"\x06", page_down},
      {"\x1b[H", home},     {"\x1bOH", home},       {"\x1b[1~", home}, {"\x1b[7~", home},
      {"\x1b[F", end},      {"\x1bOF", end},        {"\x1b[4~", end},  {"\x1b[8~", end},
      {"\t", tab},          {"\x1b[Z", back_tab},   {"\r", enter},     {"\n", enter},
      {"\x1b", escape},     {"\x7f", backspace},    {"\b", backspace}, {"\x15", erase_line},
      {"\f", redraw}};
  return keys;
}

/// Of the first key; more than there is if it is cut off.
std::size_t key_length(std::string_view bytes) {
  if (bytes.starts_with("\x1b[")) {
    const auto* last = std::find_if(bytes.begin() + 2, bytes.end(),
                                    [](char byte) { return byte < ' ' || byte > '?'; });
    return static_cast<std::size_t>(last - bytes.begin()) + 1;
  }
  if (bytes.starts_with("\x1bO")) {
    return 3;
  }
  // The first byte of a UTF-8 character gives its length.
  const auto length =
      static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(bytes[0])));
  const auto continues = [](char byte) {
    return std::countl_one(static_cast<unsigned char>(byte)) == 1;
  };
  return length > 1 && std::ranges::all_of(bytes.substr(1, length - 1), continues) ? length : 1;
}

}  // namespace

std::vector<Key> KeyDecoder::decode(std::string_view bytes) {
  pending_ += bytes;
  std::vector<Key> keys;
  std::string_view rest = pending_;
  while (!rest.empty() && key_length(rest) <= rest.size() && (!is_pasting_ || rest != "\x1b")) {
    const std::string_view key = rest.substr(0, key_length(rest));
    rest.remove_prefix(key.size());
    const auto named = named_keys().find(key);
    if (key == paste_start || key == paste_end) {
      is_pasting_ = key == paste_start;
    } else if (printable(key) == key) {
      keys.push_back({is_pasting_ ? Key::Kind::pasted : Key::Kind::character, std::string(key)});
    } else if (named != named_keys().end() && !is_pasting_) {
      keys.push_back({named->second});
    }
  }
  pending_.erase(0, pending_.size() - rest.size());
  return keys;
}

}  // namespace jobq::top
