#include "queue/intake/upload_listing.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "queue/files/capture.hpp"
#include "queue/files/queue_paths.hpp"
#include "queue/intake/git_state.hpp"
#include "queue/intake/ignore_rules.hpp"
#include "queue/intake/limits.hpp"
#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"
#include "queue/model/units.hpp"

namespace jobq {
namespace {

// Closing any descriptor of an open database drops this process's locks on it, and commits vanish.
// So its files are told by their names, and never opened.
void drop_open_queues(const fs::path& folder, std::set<std::string>& names) {
  constexpr std::string_view mark = "-shm";
  for (const std::string& name : std::set(names)) {
    if (!name.ends_with(mark)) {
      continue;
    }
    const std::string database = name.substr(0, name.size() - mark.size());
    const QueuePaths queue(folder / database);
    if (names.contains(queue.local().filename()) ||
        names.contains(queue.default_storage().filename())) {
      std::erase_if(names, [&](const fs::path& other) {
        return other == database || other == name || other == database + "-wal" ||
               other == queue.local().filename() || other == queue.default_storage().filename();
      });
    }
  }
}

/// Whether `file` is a hard link to one that this process has open, as it has the database.
bool is_link_to_open_file(const fs::path& file) {
  std::error_code error;
  return fs::hard_link_count(file) > 1 &&
         std::ranges::any_of(
             fs::directory_iterator("/proc/self/fd", error),
             [&](const fs::path& open) { return fs::equivalent(open, file, error); });
}

/// The paths under `folder` that git ignores. Nullopt if git cannot say, or ignores the folder
/// itself.
std::optional<std::set<fs::path>> ask_git_for_ignored(const fs::path& folder) {
  const Captured git = capture({"git", "-C", folder, "ls-files", "-z", "--others", "--ignored",
                                "--exclude-standard", "--directory"},
                               std::chrono::minutes(10));
  std::set<fs::path> ignored;
  for (const std::string& path : nonempty_parts(git.output, '\0')) {
    if (path.starts_with("./") || path.starts_with("../")) {
      return std::nullopt;
    }
    ignored.insert(folder / path.substr(0, path.find_last_not_of('/') + 1));
  }
  return git.succeeded ? std::optional(std::move(ignored)) : std::nullopt;
}

class Lister {
 public:
  Lister(const fs::path& folder, fs::path storage, std::int64_t limit)
      : folder_(fs::canonical(folder)),
        top_(repository_root(folder_).value_or(folder_)),
        storage_(std::move(storage)),
        limit_(limit) {}

  std::vector<UploadEntry> list() && {
    IgnoreRules rules;
    add_rules(rules, top_ / ".git/info/exclude", top_);
    fs::path above = top_;
    for (const fs::path& step : fs::path(inside(top_, folder_))) {
      add_rules(rules, above / ".gitignore", above);
      above /= step;
    }
    walk(folder_, rules, nullptr);
    return std::move(entries_);
  }

 private:
  static std::string inside(const fs::path& folder, const fs::path& path) {
    return path == folder ? "" : path.lexically_relative(folder).string();
  }

  void add_rules(IgnoreRules& rules, const fs::path& file, const fs::path& folder) const {
    if (std::error_code error; fs::is_regular_file(fs::symlink_status(file, error))) {
      rules.add(read_file(file).value_or(""), inside(top_, folder));
    }
  }

  /// `rules` serve where there is no repository, and so no `ignored_by_git`.
  void walk(const fs::path& folder, IgnoreRules rules, const std::set<fs::path>* ignored_by_git) {
    std::optional<std::set<fs::path>> in_own_repository;
    if ((folder == folder_ && top_ != folder_) || fs::exists(folder / ".git")) {
      in_own_repository = ask_git_for_ignored(folder);
      ignored_by_git = in_own_repository ? &*in_own_repository : nullptr;
    }
    add_rules(rules, folder / ".gitignore", folder);
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      names.insert(entry.path().filename());
    }
    names.erase(".git");
    drop_open_queues(folder, names);

    for (const std::string& name : names) {
      const fs::path path = folder / name;
      const fs::file_status status = fs::symlink_status(path);
      const bool is_ignored = ignored_by_git
                                  ? ignored_by_git->contains(path)
                                  : rules.ignores(inside(top_, path), fs::is_directory(status));
      if (is_ignored || !is_wanted(path, status)) {
        continue;
      }
      entries_.push_back({inside(folder_, path), status});
      count(entries_.back().path, fs::is_regular_file(status) ? fs::file_size(path) : 0);
      if (fs::is_directory(status)) {
        walk(path, rules, ignored_by_git);
      }
    }
  }

  [[nodiscard]] bool is_wanted(const fs::path& path, const fs::file_status& status) const {
    if (std::error_code error; fs::is_directory(status)) {
      return !fs::equivalent(path, storage_, error);
    }
    return fs::is_symlink(status) || (fs::is_regular_file(status) && !is_link_to_open_file(path));
  }

  void count(const std::string& path, std::uintmax_t size) {
    const std::string part = path.substr(0, path.find('/'));
    bytes_ += size;
    bytes_by_part_[part] += size;
    if (std::cmp_greater(bytes_, limit_)) {
      const auto largest = std::ranges::max_element(
          bytes_by_part_, {}, [](const auto& counted) { return counted.second; });
      throw UsageError(std::format(
          "cannot upload {}: it is over the limit of {}, with {} or more in {}; name what the "
          "task does not need in .gitignore, or raise --upload-limit",
          quote(folder_.native()), format_size(limit_),
          format_size(static_cast<std::int64_t>(largest->second)), quote(largest->first)));
    }
    if (entries_.size() > limits::upload_files) {
      throw UsageError(
          std::format("cannot upload {}: it passes the limit of {} files in {}; name what the "
                      "task does not need in .gitignore",
                      quote(folder_.native()), limits::upload_files, quote(part)));
    }
  }

  fs::path folder_;
  /// Where the ignore rules start: the repository's root, if there is one.
  fs::path top_;
  fs::path storage_;
  std::int64_t limit_;

  std::vector<UploadEntry> entries_;
  std::uintmax_t bytes_ = 0;
  std::map<std::string, std::uintmax_t> bytes_by_part_;
};

}  // namespace

std::vector<UploadEntry> list_upload(const fs::path& folder, const fs::path& storage,
                                     std::int64_t limit) {
  return Lister(folder, storage, limit).list();
}

}  // namespace jobq
