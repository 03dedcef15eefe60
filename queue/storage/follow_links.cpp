#include "queue/storage/follow_links.hpp"

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobq::storage {

void copy_following_links(const fs::path& source, const fs::path& target,
                          const std::function<void(const fs::path&)>& check) {
  if (check && fs::exists(source)) {
    check(source);
  }
  if (fs::is_regular_file(source)) {
    fs::copy_file(source, target);
    fs::permissions(target, fs::perms::owner_write, fs::perm_options::add);
  } else if (fs::is_directory(source)) {
    if (fs::is_symlink(source) && real_path_contains(source, fs::absolute(source).parent_path())) {
      throw UsageError("the link " + quote(source.native()) + " leads in a circle; remove it");
    }
    if (real_path_contains(source, target)) {
      throw UsageError("the queue's own storage is inside it, in " + quote(source.native()) +
                       "; name a smaller folder");
    }
    fs::create_directory(target);  // Not with the source's mode, which may be read-only.
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      copy_following_links(entry.path(), target / entry.path().filename(), check);
    }
  }
}

}  // namespace jobq::storage
