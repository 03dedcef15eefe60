#include "queue/storage/follow_links.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {

bool holds(const fs::path& outer, const fs::path& inner) {
  const fs::path real_outer = fs::weakly_canonical(outer);
  return std::ranges::mismatch(real_outer, fs::weakly_canonical(inner)).in1 == real_outer.end();
}

void copy_following_links(const fs::path& source, const fs::path& target,
                          const std::function<void(const fs::path&)>& check) {
  if (check && fs::exists(source)) {
    check(source);
  }
  if (fs::is_regular_file(source)) {
    fs::copy_file(source, target);
    fs::permissions(target, fs::perms::owner_write, fs::perm_options::add);
  } else if (fs::is_directory(source)) {
    if (fs::is_symlink(source) && holds(source, fs::absolute(source).parent_path())) {
      throw UsageError("the link " + quote(source.native()) + " leads in a circle; remove it");
    }
    if (holds(source, target)) {
      throw UsageError("the queue's own storage is inside it, in " + quote(source.native()) +
                       "; name a smaller folder");
    }
    fs::create_directory(target);  // Not with the source's mode, which may be read-only.
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      copy_following_links(entry.path(), target / entry.path().filename(), check);
    }
  }
}

}  // namespace jobq
