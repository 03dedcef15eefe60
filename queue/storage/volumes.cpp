#include "queue/storage/volumes.hpp"

#include <algorithm>
#include <cctype>
#include <format>

namespace jobq::storage {

bool is_volume_name(std::string_view name) {
  constexpr std::size_t longest = 200;
  return !name.empty() && name.size() <= longest && !name.starts_with('.') &&
         std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
         });
}

std::string volume_path(std::string_view name) {
  return std::format("{}/{}", volumes_folder, name);
}

std::optional<std::string> volume_of_path(std::string_view path) {
  const std::string name(path.substr(path.find('/') + 1));
  return is_volume_name(name) && volume_path(name) == path ? std::optional(name) : std::nullopt;
}

std::string volume_variable(std::string_view name) {
  std::string variable = "JQ_VOLUME_";
  for (const unsigned char letter : name) {
    variable += std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  }
  return variable;
}

}  // namespace jobq::storage
