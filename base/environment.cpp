#include "base/environment.hpp"

#include <unistd.h>

#include <algorithm>

namespace jobq {
namespace {

void add_entry(Environment& environment, std::string_view entry) {
  if (const std::size_t equals = entry.find('='); equals != std::string_view::npos) {
    // The hint is right for every entry of what `pack_environment` wrote.
    environment.emplace_hint(environment.end(), entry.substr(0, equals), entry.substr(equals + 1));
  }
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    add_entry(environment, *entry);
  }
  return environment;
}

std::string value_of(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string() : found->second;
}

std::string pack_environment(const Environment& environment) {
  std::string packed;
  for (const auto& [name, value] : environment) {
    packed.append(name).append(1, '=').append(value).append(1, '\0');
  }
  return packed;
}

Environment unpack_environment(std::string_view packed) {
  Environment environment;
  while (!packed.empty()) {
    const std::string_view entry = packed.substr(0, packed.find('\0'));
    add_entry(environment, entry);
    packed.remove_prefix(std::min(entry.size() + 1, packed.size()));
  }
  return environment;
}

}  // namespace jobq
