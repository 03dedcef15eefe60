#include "base/user_folders.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "base/errors.hpp"

namespace jobq {
namespace {

/// Empty if there is none.
fs::path find_home(const Environment& environment) {
  if (fs::path home = value_of(environment, "HOME"); !home.empty()) {
    return home;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  ::getpwuid_r(::getuid(), &entry, text.data(), text.size(), &found);
  return found ? found->pw_dir : "";
}

}  // namespace

fs::path home_folder(const Environment& environment) {
  return "/" / find_home(environment);
}

// The XDG specification says to ignore a relative path.

fs::path config_folder(const Environment& environment) {
  const fs::path named = value_of(environment, "XDG_CONFIG_HOME");
  return named.is_absolute() ? named : home_folder(environment) / ".config";
}

fs::path cache_folder(const Environment& environment) {
  if (fs::path named = value_of(environment, "XDG_CACHE_HOME"); named.is_absolute()) {
    return named;
  }
  const fs::path home = find_home(environment);
  return home.empty() ? home : home / ".cache";
}

fs::path state_folder(const Environment& environment) {
  if (fs::path named = value_of(environment, "XDG_STATE_HOME"); named.is_absolute()) {
    return named;
  }
  const fs::path home = find_home(environment);
  if (home.empty()) {
    throw UsageError("there is no home folder for the queue; name one with --queue or JQ_QUEUE");
  }
  return home / ".local/state";
}

}  // namespace jobq
