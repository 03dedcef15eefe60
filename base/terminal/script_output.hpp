#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json_value.hpp"

namespace jobq {

/// On one line, with everything that could act on a terminal escaped.
void print_json(const JsonValue& value);

/// Prints an array of any length, an element on each line.
class JsonArrayPrinter {
 public:
  void add(const JsonValue& element);
  void finish();

 private:
  std::string pending_ = "[";
  bool empty_ = true;
};

/// One value of a user's or a task's on a line: as it is for a script, made safe for a terminal.
void print_value(std::string_view text);

/// One on each line.
void print_ids(const std::vector<std::int64_t>& ids);

inline JsonValue json_object(std::initializer_list<std::pair<const char*, JsonValue>> members) {
  JsonValue object = JsonValue::object();
  for (const auto& [name, value] : members) {
    object.set(name, value);
  }
  return object;
}

inline JsonValue json_integer(std::int64_t number) {
  return JsonValue::number(std::to_string(number));
}

}  // namespace jobq
