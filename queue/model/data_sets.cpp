#include "queue/model/data_sets.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace jobq {

std::optional<ParameterKey> ParameterKey::read(std::string_view key) {
  if (is_named_data(key)) {
    return std::nullopt;
  }
  const std::size_t equals = key.find('=');
  return ParameterKey{.parameter = std::string(key.substr(0, equals)),
                      .written = std::string(key.substr(equals + 1))};
}

bool is_data_name(std::string_view name) {
  constexpr std::size_t longest = 200;
  return !name.empty() && name.size() <= longest &&
         std::ranges::all_of(name,
                             [](unsigned char letter) {
                               return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
                             }) &&
         is_data_variable(data_variable(name));
}

std::string data_variable(std::string_view name) {
  std::string variable = "JQ_DATA_";
  for (const unsigned char letter : name) {
    variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return variable;
}

bool is_data_variable(std::string_view variable) {
  return variable.starts_with("JQ_DATA_") && variable != "JQ_DATA_PATH" &&
         variable != "JQ_DATA_MIRROR";
}

std::optional<std::string> path_after(std::string_view top, std::string_view path) {
  if (!path.starts_with(top)) {
    return std::nullopt;
  }
  const std::string_view rest = path.substr(top.size());
  const std::vector<std::string> steps = split(rest, '/');
  const bool leads_down = steps.front().empty() && std::ranges::count(steps, "..") == 0 &&
                          rest.find('\0') == std::string_view::npos;
  return leads_down ? std::optional<std::string>(rest) : std::nullopt;
}

bool covers(const DataSets& data, std::string_view path) {
  return std::ranges::any_of(data, [&](const auto& entry) {
    return !from_name<Inheritance>(entry.second) && path_after(entry.second, path);
  });
}

}  // namespace jobq
