#include "provisioners/providers/cloud/fields.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace jobq::provisioners {

std::string text_at(const JsonValue& object, std::string_view path) {
  const JsonValue* value = find_by_path(object, path);
  return value && !value->is(JsonValue::Kind::null) ? std::string(trim(value->text)) : "";
}

std::optional<double> number_at(const JsonValue& object, std::string_view path) {
  const std::string text = text_at(object, path);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

std::span<const JsonValue> items_at(const JsonValue& object, std::string_view path) {
  const JsonValue* value = find_by_path(object, path);
  return value && value->is(JsonValue::Kind::array) ? std::span(value->items)
                                                    : std::span<const JsonValue>();
}

std::string name_at(const JsonValue& object, std::string_view path) {
  const std::string text = text_at(object, path);
  const bool is_plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.' ||
           letter == ':';
  });
  return is_plain && !text.starts_with('-') && !text.starts_with('.') ? text : "";
}

std::string words_at(const JsonValue& object, std::string_view path) {
  std::string text = text_at(object, path);
  std::ranges::replace(text, '\n', ' ');
  const std::string quoted = quote(text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace jobq::provisioners
