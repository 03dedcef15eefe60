#pragma once

#include <string_view>

#include "base/json_value.hpp"

namespace jobq::sweep {

/// Reads JSON that jobq wrote, in one pass and without copying or validating it. A sweep reads all
/// its trials each time that it is woken, and parse_json() would take most of that time.
/// Throws UserError if the text ends too soon.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view json) : rest_(json) {}

  /// Enters an array or an object. Any other value, such as null, counts as an empty one.
  void enter();
  /// Whether the container has another item. If not, the cursor leaves it.
  bool has_more();

  /// A member's name, with any escapes left as they are.
  std::string_view take_key();
  /// The text of the next value.
  std::string_view take();
  JsonValue take_value();

 private:
  /// The first character of the next token, after white space, commas and colons.
  char peek();
  void pass_string();

  std::string_view rest_;
  bool is_in_scalar_ = false;
};

}  // namespace jobq::sweep
