#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::workflow {

/// A value of a YAML file, with aliases and merge keys written out. A scalar stays text, so that
/// `1.10` and `no` reach a program as they were typed.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  /// A scalar without quotes, which may be meant as a number.
  bool is_plain = false;
  /// Of its key, if it has one.
  int line = 0;
  std::string key;
  std::string text;
  /// A list's items, or a map's members.
  std::vector<Node> items;

  explicit operator bool() const { return kind != Kind::null; }

  /// A member; null if there is none.
  const Node& operator[](std::string_view name) const;

  /// The item of a list whose `name` is this; null if there is none.
  [[nodiscard]] const Node& named(std::string_view name) const;

  /// The `name` of each item.
  [[nodiscard]] std::vector<std::string> names() const;

  /// False for null. Throws Error for what is neither true nor false.
  [[nodiscard]] bool is_true() const;

  /// Visits it and all that is in it.
  void for_each(const std::function<void(const Node&)>& visit) const;
};

/// Reads one document from UTF-8 text. Throws Error.
Node read_yaml(std::string_view text);

}  // namespace jobq::workflow
