#include "queue/serve/child_data.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/intake/limits.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/protocol/data_walk.hpp"

namespace jobq::serve {
namespace {

/// A link to a folder that holds the source is no part of it. See DataWalk.
bool is_part_of(const std::string& source, const std::string& path) {
  const std::optional<std::string> rest = path_after(source, path);
  if (!rest || from_name<Inheritance>(source)) {
    return false;
  }
  std::error_code missing;
  const fs::path top = fs::canonical(source, missing);
  fs::path reached = top;
  return !source.starts_with('/') ||
         std::ranges::all_of(nonempty_parts(*rest, '/'), [&](const std::string& step) {
           reached = fs::canonical(reached / step, missing);
           return !top.empty() && !missing &&
                  (reached == top || !protocol::is_within(reached, top));
         });
}

}  // namespace

void confine_data(TaskSpec& child, const DataSets& parents) {
  if (child.data.size() > 2 * intake::limits::pairs) {
    throw UserError("a child has too many data sets");
  }
  DataSets kept;
  for (const auto& [key, source] : child.data) {
    const bool is_given = (!child.upload.empty() && path_after(in_upload, source)) ||
                          std::ranges::any_of(parents, [&](const auto& had) {
                            return is_part_of(had.second, source);
                          });
    const std::optional<ParameterKey> parameter = ParameterKey::read(key);
    if (!parameter && (!is_data_name(key) || !is_given)) {
      throw UserError("a task on another host may give a child only data that it has itself, and " +
                      quote(source) + " is not among that");
    }
    if (is_given || (parameter && parameter->written.empty() && from_name<Inheritance>(source))) {
      kept[key] = source;
    } else if (const auto same = parents.find(key); same != parents.end()) {
      kept[key] = same->second;
    }
  }
  child.data = std::move(kept);
}

}  // namespace jobq::serve
