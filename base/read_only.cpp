#include "base/read_only.hpp"

#include <system_error>

namespace jobq {
namespace {

void set_writable(const fs::path& folder, bool is_writable) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(folder, error);
  if (!fs::is_directory(status) ||
      ((status.permissions() & fs::perms::owner_write) != fs::perms::none) == is_writable) {
    return;
  }
  const auto change = [&](const fs::path& path) {
    std::error_code ignored;
    fs::permissions(path, fs::perms::owner_write,
                    is_writable ? fs::perm_options::add : fs::perm_options::remove, ignored);
  };
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (std::error_code gone; !entry->is_symlink(gone)) {
      change(entry->path());
    }
  }
  change(folder);  // Last, since it stands for all the rest.
}

}  // namespace

void make_read_only(const fs::path& folder) {
  set_writable(folder, false);
}

void make_writable(const fs::path& folder) {
  set_writable(folder, true);
}

}  // namespace jobq
