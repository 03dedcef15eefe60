#include "queue/serve/child_data.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "queue/intake/limits.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/protocol/data_walk.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::serve {
namespace {

/// Neither the queue's own files nor a link to a folder that holds the source are part of it, since
/// its copy lacks them. See DataWalk.
bool is_part_of(const std::string& source, const std::string& path,
                const std::set<protocol::Inode>& left_out) {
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
           struct stat status{};
           return !top.empty() && ::stat(reached.c_str(), &status) == 0 &&
                  !left_out.contains({status.st_dev, status.st_ino}) &&
                  (reached == top || !path_contains(reached, top));
         });
}

}  // namespace

void confine_data(TaskSpec& child, TaskId parent, store::Store& store) {
  if (child.data.size() > 2 * intake::limits::pairs) {
    throw UserError("a child has too many data sets");
  }
  const DataSets parents = store::data_of(store.database(), parent);
  const auto left_out = protocol::inodes_of_queue(store.paths(), store.storage());
  DataSets kept;
  const auto is_parents = [&](const std::string& source) {
    return std::ranges::any_of(
        parents, [&](const auto& had) { return is_part_of(had.second, source, left_out); });
  };
  for (const auto& [key, source] : child.data) {
    const bool is_given =
        (!child.upload.empty() && path_after(in_upload, source)) || is_parents(source);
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
