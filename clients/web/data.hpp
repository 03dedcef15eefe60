#pragma once

#include <vector>

#include <nlohmann/json.hpp>

namespace jobq::web {

/// What a template or a script is given. In a template, null and empty text are both false, and
/// print as nothing.
using Data = nlohmann::json;
using List = std::vector<Data>;

List list_of(const auto& range, const auto& convert) {
  List list;
  for (const auto& element : range) {
    list.emplace_back(convert(element));
  }
  return list;
}

}  // namespace jobq::web
