#include "base/paths.hpp"

#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "base/text.hpp"

namespace jobq {

bool path_contains(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

bool real_path_contains(const fs::path& outer, const fs::path& inner) {
  return path_contains(fs::weakly_canonical(outer), fs::weakly_canonical(inner));
}

std::optional<fs::path> find_program(const std::string& name, const Environment& environment,
                                     const std::function<fs::path(const fs::path&)>& source_of) {
  std::vector<std::string> folders{""};
  if (name.find('/') == std::string::npos) {
    folders = nonempty_parts(
        environment.contains("PATH") ? environment.at("PATH") : "/usr/bin:/bin", ':');
  }
  for (const fs::path folder : folders) {
    const fs::path source = source_of(folder / name);
    std::error_code missing;
    if (fs::is_regular_file(source, missing) && ::access(source.c_str(), X_OK) == 0) {
      return folder / name;
    }
  }
  return std::nullopt;
}

}  // namespace jobq
