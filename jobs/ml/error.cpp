#include "jobs/ml/error.hpp"

#include <algorithm>

namespace jobq::ml {

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 80);
  while (length > 0 && length < text.size() &&
         (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) {
    --length;  // Do not cut a character in two.
  }
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return "'" + shown + (length < text.size() ? "...'" : "'");
}

std::string listed(const std::vector<std::string>& items, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) {
    text += concat(i > 0 ? ", " : "", items[i]);
  }
  return items.size() > most ? concat(text, " and ", items.size() - most, " more") : text;
}

std::string shape_text(const std::vector<std::int64_t>& shape) {
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), [](auto size) { return std::to_string(size); });
  return concat('[', listed(sizes), ']');
}

}  // namespace jobq::ml
