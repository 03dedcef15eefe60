#include "queue/protocol/tree.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <format>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::protocol {
namespace {

void add_entries(const fs::path& top, const std::string& prefix, Tree& tree) {
  std::error_code error;
  for (fs::directory_iterator next(top / prefix, error), end; next != end; next.increment(error)) {
    const std::string path = prefix + next->path().filename().string();
    const std::optional<TreeEntry> entry = describe_entry(top, path);
    if (!entry) {
      continue;
    }
    if (tree.size() == most_tree_entries) {
      throw UserError(std::format("{} holds more than {} files; pack them into an archive",
                                  quote(top.string()), most_tree_entries));
    }
    tree.push_back(*entry);
    if (entry->kind == EntryKind::folder) {
      add_entries(top, path + "/", tree);
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw UserError("cannot read " + quote((top / prefix).string()) + ": " + error.message());
  }
}

const TreeEntry* find_entry(const Tree& sorted, const std::string& path) {
  const auto found = std::ranges::lower_bound(sorted, path, {}, &TreeEntry::path);
  return found != sorted.end() && found->path == path ? &*found : nullptr;
}

}  // namespace

std::optional<TreeEntry> describe_entry(const fs::path& folder, const std::string& path) {
  struct stat status{};
  if (::lstat((folder / path).c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) {
      return std::nullopt;
    }
    throw UserError("cannot read " + quote((folder / path).string()) + ": " +
                    std::generic_category().message(errno));
  }
  // The owner must be able to fill a copy, and to remove it.
  const int mode = static_cast<int>(status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR;
  if (S_ISREG(status.st_mode)) {
    return TreeEntry{
        .path = path,
        .mode = mode,
        .size = status.st_size,
        .modified_ns = (status.st_mtim.tv_sec * std::nano::den) + status.st_mtim.tv_nsec};
  }
  if (S_ISDIR(status.st_mode)) {
    return TreeEntry{.path = path, .kind = EntryKind::folder};
  }
  if (S_ISLNK(status.st_mode)) {
    return TreeEntry{
        .path = path, .kind = EntryKind::link, .link_target = fs::read_symlink(folder / path)};
  }
  return std::nullopt;
}

Tree list_tree(const fs::path& folder) {
  Tree tree;
  add_entries(folder, "", tree);
  std::ranges::sort(tree, {}, &TreeEntry::path);
  return tree;
}

Tree changes_between(const Tree& before, const Tree& after) {
  Tree changes;
  for (const TreeEntry& old : before) {
    if (find_entry(after, old.path) == nullptr) {
      changes.push_back({.path = old.path, .kind = EntryKind::gone});
    }
  }
  for (const TreeEntry& entry : after) {
    const TreeEntry* old = find_entry(before, entry.path);
    if (old == nullptr || *old != entry) {
      changes.push_back(entry);
    }
  }
  return changes;
}

bool stays_below(const std::string& path) {
  return path.size() < PATH_MAX && path.find('\0') == std::string::npos &&
         std::ranges::none_of(
             split(path, '/'),
             [](const std::string& step) { return step.empty() || step == "." || step == ".."; });
}

}  // namespace jobq::protocol
