#include "queue/store/columns.hpp"

#include <algorithm>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by the namespace of Gpu.
void to_json(nlohmann::json& json, const Gpu& gpu) {
  json = {{"id", gpu.id}, {"model", gpu.model}};
  if (!gpu.unfit_for.empty()) {
    json["unfit_for"] = gpu.unfit_for;
  }
}

void from_json(const nlohmann::json& json, Gpu& gpu) {
  gpu = {.id = json.at("id"),
         .model = json.at("model"),
         .unfit_for = json.value("unfit_for", std::set<std::string>())};
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace jobq

namespace jobq::store {
namespace {

[[noreturn]] void throw_damaged(std::string_view text) {
  throw DamagedRowError("a record in the queue is damaged: cannot read " + quote(text));
}

}  // namespace

template <typename T>
std::string to_column(const T& value) {
  nlohmann::json json = value;
  if constexpr (std::is_same_v<T, Metrics>) {
    for (const auto& [name, number] : value) {
      if (const auto word = non_finite_name(number)) {
        json[name] = *word;
      }
    }
  }
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename T>
T from_column(std::string_view text) {
  if (text.empty() || text == "{}" || text == "[]") {
    return {};
  }
  try {
    nlohmann::json json = nlohmann::json::parse(text);
    if constexpr (std::is_same_v<T, Metrics>) {
      for (nlohmann::json& number : json) {
        if (number.is_string()) {
          number = non_finite_value(number.get<std::string>()).value_or(0);
        }
      }
    }
    return json.get<T>();
  } catch (const nlohmann::json::exception&) {
    throw_damaged(text);
  }
}

template std::string to_column(const std::vector<std::string>&);
template std::string to_column(const std::vector<TaskId>&);
template std::vector<TaskId> from_column(std::string_view);
template std::string to_column(const std::vector<Gpu>&);
template std::string to_column(const std::set<std::string>&);
template std::string to_column(const Labels&);
template std::string to_column(const Metrics&);
template std::vector<std::string> from_column(std::string_view);
template std::vector<Gpu> from_column(std::string_view);
template std::set<std::string> from_column(std::string_view);
template Labels from_column(std::string_view);
template Metrics from_column(std::string_view);

std::vector<std::string> split_ids(std::string_view joined) {
  return nonempty_parts(joined, ',');
}

JsonValue object_in_column(std::string_view text) {
  try {
    if (JsonValue value = parse_json(text, deepest_stored_json);
        value.is(JsonValue::Kind::object)) {
      return value;
    }
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): it is told below.
  }
  throw_damaged(text);
}

std::string merge_objects(std::string_view base, std::string_view more) {
  if (base.empty()) {
    return std::string(more);
  }
  JsonValue merged = object_in_column(base);
  merged.set_all(parse_json(more).items);
  return merged.dump();
}

}  // namespace jobq::store
