#include "queue/intake/upload_listing.hpp"

#include <fcntl.h>

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/user_folders.hpp"
#include "queue/intake/git_listing.hpp"
#include "queue/intake/limits.hpp"
#include "queue/intake/project_code.hpp"
#include "queue/storage/file_marks.hpp"
#include "queue/storage/git_state.hpp"
#include "queue/storage/queue_paths.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::intake {
namespace {

// Closing any descriptor of an open database drops this process's locks on it, and commits vanish.
// So a queue that may be open is told by the names beside it, and never opened.
void drop_queues(const fs::path& folder, std::set<std::string>& names) {
  for (const std::string& name : std::set(names)) {
    const bool may_be_open = names.contains(name + "-shm");
    if (!may_be_open && !names.contains(name + ".local")) {
      continue;
    }
    const storage::QueuePaths queue(folder / name);
    if (fs::exists(queue.reserve()) || fs::exists(queue.owner()) ||
        names.contains(queue.default_storage().filename()) ||
        (may_be_open && names.contains(queue.local().filename()))) {
      std::erase_if(names, [&](const fs::path& other) {
        return other == name || other == name + "-shm" || other == name + "-wal" ||
               other == queue.local().filename() || other == queue.default_storage().filename() ||
               other.native().starts_with(name + ".replaced-");
      });
    }
  }
}

/// By SQLite's header. Such a file holds the environments of all its tasks.
bool is_queue_or_backup(const fs::path& path) {
  constexpr std::uintmax_t smallest_page = 512;
  constexpr std::size_t mark_at = 68;
  if (fs::file_size(path) % smallest_page != 0) {
    return false;
  }
  const std::string header = File::open(path, O_RDONLY).read_at(0, mark_at + 4);
  if (!header.starts_with("SQLite format 3")) {
    return false;
  }
  std::int64_t mark = 0;
  for (const unsigned char byte : header.substr(mark_at)) {
    mark = (mark << 8) + byte;
  }
  return mark == storage::queue_mark || mark == storage::backup_mark;
}

/// Whether `file` is a hard link to one that this process has open, as it has the database.
bool is_link_to_open_file(const fs::path& file) {
  std::error_code error;
  return fs::hard_link_count(file) > 1 &&
         std::ranges::any_of(
             fs::directory_iterator("/proc/self/fd", error),
             [&](const fs::path& open) { return fs::equivalent(open, file, error); });
}

class Lister {
 public:
  Lister(const UploadFolder& folder, const Origin& origin, fs::path storage, std::int64_t limit)
      : folder_(fs::canonical(folder.path)),
        scope_(folder.scope),
        takes_only_modules_(scope_ == UploadScope::code &&
                            holds_more_than_a_project(folder_, home_folder(origin.environment))),
        storage_(std::move(storage)),
        limit_(limit) {}

  UploadPlan list() && {
    walk(folder_, false);
    source_.paths = {folder_};
    source_.partial_folders = {partial_.begin(), partial_.end()};
    aim_links();
    return {.entries = std::move(entries_), .source = std::move(source_)};
  }

 private:
  /// One answer of git's covers all below a folder, but for other repositories. Where there are no
  /// rules, git need not be installed.
  void walk(const fs::path& folder, bool is_covered) {
    // git would read all that is below a home folder.
    const bool is_mixed = takes_only_modules_ && folder == folder_;
    if (scope_ != UploadScope::whole && !is_mixed &&
        (fs::exists(folder / ".git") || (!is_covered && (fs::exists(folder / ".gitignore") ||
                                                         storage::repository_root(folder))))) {
      GitListing listing = list_by_git(folder, folder_);
      git_.kept.merge(listing.kept);
      git_.tracked.merge(listing.tracked);
      git_.ignored_folders.merge(listing.ignored_folders);
      is_covered = true;
    }
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      names.insert(entry.path().filename());
    }
    names.erase(".git");
    if (is_mixed) {
      std::erase_if(names, [&](const std::string& name) { return !is_own_module(folder / name); });
    }
    drop_queues(folder, names);

    for (const std::string& name : names) {
      const fs::path path = folder / name;
      const fs::file_status status = fs::symlink_status(path);
      const bool is_ignored = fs::is_directory(status) ? git_.ignored_folders.contains(path)
                                                       : is_covered && !git_.kept.contains(path);
      const auto is_in_scope = [&] {
        return scope_ != UploadScope::code || git_.tracked.contains(path) ||
               is_python_code(path, status);
      };
      if (is_ignored || !is_in_scope() || !is_wanted(path, status)) {
        note_left_out(path.lexically_relative(folder_));
        continue;
      }
      entries_.push_back({.path = path.lexically_relative(folder_), .status = status});
      count(entries_.back().path, fs::is_regular_file(status) ? fs::file_size(path) : 0);
      if (fs::is_directory(status)) {
        walk(path, is_covered);
      }
    }
  }

  [[nodiscard]] bool is_wanted(const fs::path& path, const fs::file_status& status) const {
    if (std::error_code error; fs::is_directory(status)) {
      return !fs::equivalent(path, storage_, error) &&
             !storage::Storage(path.parent_path(), path.filename()).is_present();
    }
    return fs::is_symlink(status) || (fs::is_regular_file(status) && !is_link_to_open_file(path) &&
                                      !is_queue_or_backup(path));
  }

  void note_left_out(const fs::path& path) {
    if (path.filename() == "__pycache__" || path.extension() == ".pyc" ||
        path.extension() == ".egg-info") {
      return;
    }
    for (fs::path above = path.parent_path(); !above.empty(); above = above.parent_path()) {
      partial_.insert(above);
    }
  }

  /// The copy is somewhere else than the folder, so a link may need other words for the same thing.
  void aim_links() {
    std::set<std::string_view> listed{"."};
    for (const UploadEntry& entry : entries_) {
      listed.insert(entry.path);
    }
    for (UploadEntry& entry : entries_) {
      if (!fs::is_symlink(entry.status)) {
        continue;
      }
      const fs::path link = folder_ / entry.path;
      const fs::path written = fs::read_symlink(link);
      std::error_code error;
      const fs::path target = fs::canonical(link, error);
      if (!error && listed.contains(target.lexically_relative(folder_).native())) {
        entry.link_target = target.lexically_relative(link.parent_path());
      } else if (error || written.is_absolute()) {
        entry.link_target = written;  // It may lead to what the task makes, or its host has.
      } else {
        aim_outward(entry, written, target, listed);
      }
    }
  }

  void aim_outward(UploadEntry& entry, const fs::path& written, const fs::path& target,
                   const std::set<std::string_view>& listed) {
    // As `python3 -> python` in an environment: the next link is the one that leads out.
    const fs::path next = (fs::path(entry.path).parent_path() / written).lexically_normal();
    if (listed.contains(next.native())) {
      entry.link_target = written;
    } else {
      entry.link_target = target;
      source_.outward_link = folder_ / entry.path;
    }
  }

  void count(const std::string& path, std::uintmax_t size) {
    const std::string part = path.substr(0, path.find('/'));
    bytes_ += size;
    bytes_by_part_[part] += size;
    if (std::cmp_greater(bytes_, limit_)) {
      const auto largest = std::ranges::max_element(
          bytes_by_part_, {}, [](const auto& counted) { return counted.second; });
      throw UsageError(std::format(
          "cannot upload {}: it is over the limit of {}, with {} or more in {}; {}, or raise "
          "--upload-limit",
          quote(folder_.native()), format_size(limit_),
          format_size(static_cast<std::int64_t>(largest->second)), quote(largest->first),
          remedy()));
    }
    if (entries_.size() > limits::upload_files) {
      throw UsageError(std::format("cannot upload {}: it passes the limit of {} files in {}; {}",
                                   quote(folder_.native()), limits::upload_files, quote(part),
                                   remedy()));
    }
  }

  [[nodiscard]] std::string_view remedy() const {
    return scope_ == UploadScope::code
               ? "the project's code and the files that git tracks go along to another host, so "
                 "untrack data with 'git rm --cached', or give the task an upload or a cwd"
               : "name what the task does not need in .gitignore";
  }

  fs::path folder_;
  UploadScope scope_;
  bool takes_only_modules_;
  fs::path storage_;
  std::int64_t limit_;

  GitListing git_;
  std::vector<UploadEntry> entries_;
  UploadSource source_;
  std::set<std::string> partial_;
  std::uintmax_t bytes_ = 0;
  std::map<std::string, std::uintmax_t> bytes_by_part_;
};

}  // namespace

UploadPlan list_upload(const UploadFolder& folder, const Origin& origin, const fs::path& storage,
                       std::int64_t limit) {
  return Lister(folder, origin, storage, limit).list();
}

}  // namespace jobq::intake
