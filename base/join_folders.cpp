#include "base/join_folders.hpp"

#include <system_error>

namespace jobq {
namespace {

constexpr std::uintmax_t largest_compared = 1 << 20;

bool are_equal(const fs::path& one, const fs::path& other, fs::file_type type) {
  if (type == fs::file_type::symlink) {
    return fs::read_symlink(one) == fs::read_symlink(other);
  }
  return type == fs::file_type::directory ||
         (fs::file_size(one) <= largest_compared && fs::file_size(one) == fs::file_size(other) &&
          read_file(one) == read_file(other));
}

/// False for a clash.
bool add(const fs::path& source, const fs::path& target) {
  const fs::file_type type = fs::symlink_status(source).type();
  if (const fs::file_status there = fs::symlink_status(target); fs::exists(there)) {
    return there.type() == type && are_equal(source, target, type);
  }
  if (type == fs::file_type::directory) {
    fs::create_directory(target);
  } else if (type == fs::file_type::symlink) {
    fs::copy_symlink(source, target);
  } else if (type == fs::file_type::regular) {
    std::error_code has_no_links;
    fs::create_hard_link(source, target, has_no_links);
    if (has_no_links) {
      fs::copy_file(source, target);
    }
  }
  return true;
}

std::optional<Clash> fill(std::span<const fs::path> folders, const fs::path& target) {
  for (std::size_t index = 0; index < folders.size(); ++index) {
    const fs::path& folder = folders[index];
    if (!fs::is_directory(fs::symlink_status(folder))) {
      throw std::system_error(std::make_error_code(std::errc::not_a_directory), folder);
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const fs::path name = entry.path().lexically_relative(folder);
      if (!add(entry.path(), target / name)) {
        return Clash{.folder = index, .name = name};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Clash> join_folders(std::span<const fs::path> folders, const fs::path& target) {
  remove_tree(target);
  try {
    fs::create_directory(target);
    if (std::optional<Clash> clash = fill(folders, target)) {
      remove_tree(target);
      return clash;
    }
    sync_tree(target);
    sync_path(target.parent_path());
  } catch (const std::system_error&) {
    remove_tree(target);
    throw;
  }
  return std::nullopt;
}

}  // namespace jobq
