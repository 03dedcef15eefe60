#include "base/read_only.hpp"

#include <system_error>

namespace jobq {
namespace {

void set_owner_write(const fs::path& path, bool is_writable) {
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_write,
                  is_writable ? fs::perm_options::add : fs::perm_options::remove, ignored);
}

void set_all_writable(const fs::path& top, bool folders, bool files) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(top, error))) {
    return;
  }
  const auto options = fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(top, options, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code gone; !entry->is_symlink(gone)) {
      set_owner_write(entry->path(), entry->is_directory(gone) ? folders : files);
    }
  }
  set_owner_write(top, folders);  // Last, since it stands for all the rest.
}

bool has_owner_write(const fs::path& path) {
  std::error_code absent;
  return (fs::symlink_status(path, absent).permissions() & fs::perms::owner_write) !=
         fs::perms::none;
}

}  // namespace

void make_read_only(const fs::path& folder) {
  if (has_owner_write(folder)) {
    set_all_writable(folder, false, false);
  }
}

void make_writable(const fs::path& folder) {
  if (!has_owner_write(folder)) {
    set_all_writable(folder, true, true);
  }
}

void make_files_read_only(const fs::path& folder) {
  set_all_writable(folder, true, false);
}

}  // namespace jobq
