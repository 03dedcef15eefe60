#include "jobs/training/table_params.hpp"

#include <cmath>
#include <stdexcept>
#include <vector>

namespace jobq::training {

std::optional<ml::Categories> categories_in(const Params& params) {
  if (!params.has("categories")) {
    return std::nullopt;
  }
  ml::Categories categories;
  try {
    for (const auto& [column, list] : params.json("categories").fields()) {
      std::vector<std::string>& names = categories[column];
      for (const Json& name : list.items()) {
        names.push_back(name.text().starts_with('"') ? name.as<std::string>() : name.text());
      }
    }
  } catch (const std::runtime_error&) {
    throw Misuse(R"(parameter 'categories': expected an object like {"sex": ["f", "m"]}; )",
                 "to name only the columns, use 'categorical'");
  }
  return categories;
}

std::map<std::string, float> fill_in(const Params& params) {
  std::map<std::string, float> fill;
  try {
    for (const auto& [column, number] :
         params.has("fill") ? params.json("fill").fields() : task::Fields()) {
      fill[column] = number.as<float>();
      if (!std::isfinite(fill[column])) {
        throw ml::Error("not finite");
      }
    }
  } catch (const std::runtime_error&) {
    throw Misuse(R"(parameter 'fill': expected an object of finite numbers, like {"age": 30})");
  }
  return fill;
}

task::Fields encoding_params(const ml::Dataset& data) {
  if (data.features.empty()) {
    return {};
  }
  task::Fields categories;
  for (const auto& [column, names] : data.encoding.categories) {
    categories.emplace_back(column, Json::array({names.begin(), names.end()}));
  }
  return {{"categories", Json::object(categories)},
          {"fill", Json::object({data.encoding.fill.begin(), data.encoding.fill.end()})}};
}

}  // namespace jobq::training
