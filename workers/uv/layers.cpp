#include "workers/uv/layers.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <format>
#include <string_view>
#include <system_error>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::workers {
namespace {

constexpr const char* own_variable = "JQ_OWN_PACKAGES";
constexpr const char* shared_variable = "JQ_SHARED_VENV";

/// Python runs such a file as it starts, even with -I. This one comes before those of packages.
fs::path start_up_file(const fs::path& venv) {
  return site_packages_of(venv) / "0-jobq.pth";
}

std::string python_bytes(std::string_view text) {
  std::string literal = "b'";
  for (const unsigned char byte : text) {
    literal += std::isalnum(byte) != 0 || byte == '/' ? std::string(1, static_cast<char>(byte))
                                                      : std::format("\\x{:02x}", byte);
  }
  return literal + "'";
}

}  // namespace

fs::path site_packages_of(const fs::path& venv) {
  std::error_code absent;
  for (const fs::path& python : fs::directory_iterator(venv / "lib", absent)) {
    if (fs::is_directory(python / "site-packages")) {
      return python / "site-packages";
    }
  }
  throw UserError("uv has made no environment in " + quote(venv.native()) + "; upgrade it");
}

void look_in_own_layers(const fs::path& shared) {
  write_file(start_up_file(shared),
             std::format("import os, site, sys; own = os.environ.get('{}'); not own or "
                         "own in sys.path or (sys.path.insert(-1, own), site.addsitedir(own))\n",
                         own_variable));
}

void look_in_shared_layer(const fs::path& own, const fs::path& shared) {
  write_file(start_up_file(own), std::format("import os, site, sys; shared = os.fsdecode({}); "
                                             "shared in sys.path or site.addsitedir(shared)\n",
                                             python_bytes(site_packages_of(shared).native())));
}

void activate_layers(Environment& environment, const fs::path& own, const fs::path& shared) {
  environment["VIRTUAL_ENV"] = environment[shared_variable] = shared;
  environment[own_variable] = site_packages_of(own);
  environment["PATH"] = (own / "bin").native() + ":" + environment["PATH"];
}

void keep_changes_in_own_layer(Environment& environment, const Words& words) {
  constexpr auto changes =
      std::to_array<std::string_view>({"install", "uninstall", "sync", "--active"});
  const fs::path own = value_of(environment, own_variable);
  if (!own.empty() &&
      value_of(environment, "VIRTUAL_ENV") == value_of(environment, shared_variable) &&
      std::ranges::find_first_of(words, changes) != words.end()) {
    environment["VIRTUAL_ENV"] = own.parent_path().parent_path().parent_path();
  }
}

}  // namespace jobq::workers
