#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json_value.hpp"

namespace jobq::web {

/// What a template or a script is given, written as `{{"id", 7}, {"rows", rows}}`. In a template,
/// null and empty text are both false, and print as nothing.
struct Data {
  struct Member;

  // NOLINTBEGIN(*-explicit-constructor): these exist so that call sites need no conversions.
  Data() = default;
  Data(std::string text);
  Data(std::string_view text);
  Data(const char* text);
  Data(bool flag);
  Data(std::integral auto number) : json(JsonValue::number(std::to_string(number))) {}
  Data(double number);
  Data(std::vector<Data> elements);
  Data(std::initializer_list<Member> members);
  template <typename T>
  Data(const std::optional<T>& maybe) : json(maybe ? Data(*maybe).json : JsonValue()) {}
  // NOLINTEND(*-explicit-constructor)

  void set(std::string key, Data value) { json.set(std::move(key), std::move(value.json)); }

  JsonValue json;
};

struct Data::Member {
  const char* key;
  Data value;
};

using List = std::vector<Data>;

template <typename Range, typename Convert>
List list_of(const Range& range, Convert convert) {
  List list;
  for (const auto& element : range) {
    list.emplace_back(convert(element));
  }
  return list;
}

}  // namespace jobq::web
