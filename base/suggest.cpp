#include "base/suggest.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.hpp"

namespace jobq {
namespace {

std::string folded(std::string_view name) {
  std::string text = lowercase(name);
  std::ranges::replace(text, '_', '-');
  return text;
}

/// How many insertions, deletions, replacements and swaps of neighbours turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replacing = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replacing});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed,
                                        const std::vector<std::string>& names) {
  constexpr std::size_t longest_name = 256;
  if (typed.empty() || typed.size() > longest_name) {
    return std::nullopt;
  }
  const std::string wanted = folded(typed);
  const std::size_t slips_allowed = std::max<std::size_t>((wanted.size() + 1) / 3, 1);
  std::optional<std::string> nearest;
  std::size_t least = std::string::npos;
  for (const std::string& name : names) {
    const std::string candidate = folded(name);
    const std::size_t distance = edit_distance(wanted, candidate);
    const bool is_slip =
        distance <= slips_allowed && distance < std::max(wanted.size(), candidate.size());
    const bool shares_start = std::min(wanted.size(), candidate.size()) >= 3 &&
                              (candidate.starts_with(wanted) || wanted.starts_with(candidate));
    if ((is_slip || shares_start) && distance < least) {
      nearest = name;
      least = distance;
    }
  }
  return nearest;
}

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names,
                         std::string_view prefix) {
  const std::optional<std::string> nearest = nearest_name(typed, names);
  return nearest ? "; did you mean " + quote(std::string(prefix) + *nearest) + "?" : "";
}

}  // namespace jobq
