// The JSON value of the task protocol. It exists so that a job needs no JSON library, and because
// the protocol has NaN and Infinity, which JSON libraries refuse.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jobq::task {

class Json;
using Fields = std::vector<std::pair<std::string, Json>>;

/// One JSON value, held as its text and taken apart on demand. It reads what jobq wrote, and does
/// not validate. Asking for a type that it does not have throws std::runtime_error.
class Json {
 public:
  Json() = default;

  // Implicit, so that {{"loss", 0.31}, {"best", true}} makes Fields.
  template <std::integral T>
  Json(T value) : text_(std::to_string(value)) {
    if constexpr (std::same_as<T, bool>) {
      text_ = value ? "true" : "false";
    }
  }
  template <std::floating_point T>
  Json(T value) : text_(number_text(value)) {}
  Json(const char* value) : text_(quote(value)) {}
  Json(const std::string& value) : text_(quote(value)) {}

  /// The value that `text` spells, such as another library's output.
  static Json from_text(std::string_view text) {
    Json json;
    json.text_ = trim(text);
    // An event is one line, and JSON has line breaks only between its tokens.
    std::ranges::replace_if(json.text_, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return json;
  }

  static Json object(const Fields& fields) {
    std::string text = "{";
    for (const auto& [key, value] : fields) {
      text.append(text.size() > 1 ? "," : "").append(quote(key)).append(":").append(value.text_);
    }
    return from_text(text + '}');
  }

  static Json array(const std::vector<Json>& items) {
    std::string text = "[";
    for (const Json& item : items) {
      text.append(text.size() > 1 ? "," : "").append(item.text_);
    }
    return from_text(text + ']');
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool is_null() const { return text_ == "null"; }

  /// An array's items.
  [[nodiscard]] std::vector<Json> items() const { return split('[', "an array"); }

  /// An object's members, in order.
  [[nodiscard]] Fields fields() const {
    const std::vector<Json> parts = split('{', "an object");
    Fields members;
    for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
      members.emplace_back(parts[i].unquote(), parts[i + 1]);
    }
    return members;
  }

  /// An object's member; null if it has none of that name, or if this is null.
  [[nodiscard]] Json operator[](std::string_view key) const {
    for (const auto& [name, value] : is_null() ? Fields{} : fields()) {
      if (name == key) {
        return value;
      }
    }
    return {};
  }

  /// The value as a bool, a number or a string.
  template <typename T>
  [[nodiscard]] T as() const {
    if constexpr (std::same_as<T, bool>) {
      expect(text_ == "true" || text_ == "false", "true or false");
      return text_ == "true";
    } else if constexpr (std::integral<T> || std::floating_point<T>) {
      T value{};
      const char* end = text_.data() + text_.size();
      const auto parsed = std::from_chars(text_.data(), end, value);
      expect(parsed.ec == std::errc{} && parsed.ptr == end,
             std::integral<T> ? "a whole number" : "a number");
      return value;
    } else {
      return T(unquote());
    }
  }

 private:
  static std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  }

  template <std::floating_point T>
  static std::string number_text(T value) {
    if (std::isnan(value)) {
      return "NaN";
    }
    if (std::isinf(value)) {
      return value > 0 ? "Infinity" : "-Infinity";
    }
    std::array<char, 64> buffer{};
    return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
  }

  static std::string quote(std::string_view text) {
    constexpr std::string_view hex = "0123456789abcdef";
    std::string quoted = "\"";
    for (const char c : text) {
      const auto byte = static_cast<unsigned char>(c);
      if (byte < 0x20) {
        quoted += {'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]};
      } else if (c == '"' || c == '\\') {
        quoted += {'\\', c};
      } else {
        quoted += c;
      }
    }
    return quoted + '"';
  }

  static void append_utf8(std::string& text, unsigned code) {
    constexpr std::array<unsigned, 4> leads = {0x00, 0xC0, 0xE0, 0xF0};
    constexpr std::array<unsigned, 3> limits = {0x80, 0x800, 0x10000};
    auto more = static_cast<unsigned>(std::ranges::upper_bound(limits, code) - limits.begin());
    text += static_cast<char>(leads.at(more) | (code >> (6 * more)));
    while (more-- > 0) {
      text += static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3FU));
    }
  }

  void expect(bool holds, const char* wanted) const {
    if (!holds) {
      throw std::runtime_error(std::string("expected ") + wanted + ", found " +
                               text_.substr(0, 80));
    }
  }

  [[nodiscard]] unsigned hex_at(std::size_t at) const {
    unsigned code = 0;
    expect(at + 4 < text_.size() &&
               std::from_chars(&text_[at], &text_[at + 4], code, 16).ptr == &text_[at + 4],
           "four digits after \\u");
    return code;
  }

  [[nodiscard]] std::string unquote() const {
    expect(text_.size() >= 2 && text_.front() == '"' && text_.back() == '"', "a string");
    constexpr std::string_view escapes = "bfnrt";
    constexpr std::string_view meanings = "\b\f\n\r\t";
    std::string plain;
    for (std::size_t i = 1; i + 1 < text_.size(); ++i) {
      if (text_[i] != '\\') {
        plain += text_[i];
      } else if (const char escape = text_[++i]; escape != 'u') {
        const std::size_t known = escapes.find(escape);
        plain += known == std::string_view::npos ? escape : meanings[known];
      } else {
        unsigned code = hex_at(i + 1);
        i += 4;
        if (code >= 0xD800 && code < 0xDC00 && text_.compare(i + 1, 2, "\\u") == 0) {
          code = 0x10000 + ((code & 0x3FFU) << 10U) + (hex_at(i + 3) & 0x3FFU);
          i += 6;
        }
        append_utf8(plain, code);
      }
    }
    return plain;
  }

  /// What lies between the outermost commas and colons.
  [[nodiscard]] std::vector<Json> split(char opener, const char* wanted) const {
    expect(text_.starts_with(opener), wanted);
    std::vector<Json> parts;
    std::size_t start = 1;
    int depth = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < text_.size(); ++i) {
      const char c = text_[i];
      if (in_string) {
        i += c == '\\' ? 1 : 0;
        in_string = c != '"';
        continue;
      }
      in_string = c == '"';
      depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
      if (depth == 0 || (depth == 1 && (c == ',' || c == ':'))) {
        Json part = from_text(std::string_view(text_).substr(start, i - start));
        if (!part.text_.empty()) {
          parts.push_back(std::move(part));
        }
        start = i + 1;
      }
    }
    expect(depth == 0, wanted);
    return parts;
  }

  std::string text_ = "null";
};

}  // namespace jobq::task
