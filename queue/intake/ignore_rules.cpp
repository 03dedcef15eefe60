#include "queue/intake/ignore_rules.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "base/text.hpp"

namespace jobq {
namespace {

bool matches(std::span<const std::string> globs, std::span<const std::string> steps) {
  // reached[n]: the globs so far match the first n steps. No backtracking, however many `**`.
  std::vector<bool> reached(steps.size() + 1);
  reached[0] = true;
  for (const std::string& glob : globs) {
    std::vector<bool> next(reached.size());
    next[0] = reached[0] && glob == "**";
    for (std::size_t n = 1; n <= steps.size(); ++n) {
      next[n] = glob == "**"
                    ? reached[n] || next[n - 1]
                    : reached[n - 1] && ::fnmatch(glob.c_str(), steps[n - 1].c_str(), 0) == 0;
    }
    reached = std::move(next);
  }
  return reached.back();
}

std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  while (line.ends_with(' ') && !line.ends_with("\\ ")) {
    line.remove_suffix(1);
  }
  return line;
}

}  // namespace

void IgnoreRules::add(std::string_view text, std::string_view folder) {
  text.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  for (const std::string& line : nonempty_parts(text, '\n')) {
    std::string_view pattern = without_line_end(line);
    Rule rule{.folder = nonempty_parts(folder, '/'),
              .only_folders = pattern.ends_with('/'),
              .negated = pattern.starts_with('!')};
    pattern.remove_prefix(rule.negated ? 1 : 0);
    pattern.remove_suffix(rule.only_folders ? 1 : 0);
    rule.globs = nonempty_parts(pattern, '/');
    if (rule.globs.empty() || line.starts_with('#')) {
      continue;
    }
    // A final `**` is what lies inside a folder, not the folder itself.
    if (rule.globs.back() == "**") {
      rule.globs.emplace_back("*");
    }
    if (pattern.find('/') == std::string_view::npos) {
      rule.globs.insert(rule.globs.begin(), "**");
    }
    rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::ignores(std::string_view path, bool is_folder) const {
  const std::vector<std::string> steps = nonempty_parts(path, '/');
  for (const Rule& rule : std::views::reverse(rules_)) {
    if ((is_folder || !rule.only_folders) && rule.folder.size() < steps.size() &&
        std::equal(rule.folder.begin(), rule.folder.end(), steps.begin()) &&
        matches(rule.globs, std::span(steps).subspan(rule.folder.size()))) {
      return !rule.negated;
    }
  }
  return false;
}

}  // namespace jobq
