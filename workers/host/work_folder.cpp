#include "workers/host/work_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <ranges>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "base/text.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::workers {
namespace {

/// Ranks take turns by it. It lists the attempt that has been prepared, and then each path that was
/// brought in for it or kept from it, all ended by zero bytes.
File lock_record(const fs::path& copy) {
  File record = File::open(copy.string() + storage::Storage::work_record_suffix, O_RDWR | O_CREAT);
  ::flock(record.descriptor(), LOCK_EX);  // A disk without locks still serves a task without ranks.
  return record;
}

bool is_present(const fs::path& path) {
  return fs::exists(fs::symlink_status(path));
}

/// These are made again from the task's other files, and are of no use on another host.
bool is_environment_or_cache(const fs::path& folder) {
  return folder.filename() == "__pycache__" || folder.extension() == ".egg-info" ||
         is_present(folder / "pyvenv.cfg") || is_present(folder / "conda-meta");
}

bool have_same_bytes(const fs::path& one, const fs::path& other) {
  constexpr std::int64_t step = 1 << 20;
  const File first = File::open(one, O_RDONLY);
  const File second = File::open(other, O_RDONLY);
  const std::int64_t size = first.size();
  bool are_same = size == second.size();
  for (std::int64_t offset = 0; are_same && offset < size; offset += step) {
    are_same = first.read_at(offset, step) == second.read_at(offset, step);
  }
  return are_same;
}

/// By content, since a script may well keep a file's time.
bool are_alike(const fs::path& one, const fs::path& other) {
  const fs::file_status status = fs::symlink_status(one);
  if (status.type() != fs::symlink_status(other).type()) {
    return false;
  }
  if (fs::is_symlink(status)) {
    return fs::read_symlink(one) == fs::read_symlink(other);
  }
  return fs::is_directory(status) || fs::equivalent(one, other) ||
         (status.permissions() == fs::status(other).permissions() && have_same_bytes(one, other));
}

/// Makes `top / path` a real folder: through a link, files outside `top` would be replaced.
void make_real_folder(fs::path top, const fs::path& path) {
  for (const fs::path& step : path) {
    top /= step;
    if (!fs::is_directory(fs::symlink_status(top))) {
      fs::remove(top);
      fs::create_directory(top);
    }
  }
}

/// Gives `to / path` the file, link or folder at `from / path`.
void bring_over(const fs::path& from, const fs::path& to, const fs::path& path) {
  const fs::file_status status = fs::symlink_status(from / path);
  make_real_folder(to, fs::is_directory(status) ? path : path.parent_path());
  if (fs::is_directory(status) || are_alike(from / path, to / path)) {
    return;
  }
  remove_tree(to / path);
  std::error_code no_hard_links;
  fs::create_hard_link(from / path, to / path, no_hard_links);
  if (no_hard_links) {
    fs::copy(from / path, to / path, fs::copy_options::copy_symlinks);
  }
}

/// The files, links and folders under `top`, each folder before its contents.
std::vector<fs::path> paths_under(const fs::path& top) {
  std::vector<fs::path> paths;
  for (fs::recursive_directory_iterator entry(top), end; entry != end; ++entry) {
    const fs::file_status status = entry->symlink_status();
    if (fs::is_directory(status) && is_environment_or_cache(entry->path())) {
      entry.disable_recursion_pending();
    } else if (fs::exists(status) && !fs::is_other(status)) {
      paths.push_back(entry->path().lexically_relative(top));
    }
  }
  return paths;
}

/// As after an attempt whose host died before it could keep its changes.
bool has_later_change(const WorkFolder& work, const fs::path& path) {
  const fs::path ours = work.copy / path;
  const fs::path kept = work.output / "work" / path;
  return fs::is_regular_file(fs::symlink_status(ours)) &&
         fs::is_regular_file(fs::symlink_status(kept)) &&
         fs::last_write_time(ours) > fs::last_write_time(kept) &&
         !are_alike(ours, work.upload / path);
}

constexpr const char* removals_file = ".work-removed";

void repeat_removals(const WorkFolder& work) {
  // The list may come from a rented machine, so only what the snapshot has is taken from it.
  const std::vector<std::string> listed =
      nonempty_parts(read_file(work.output / removals_file).value_or(""), '\0');
  if (const std::set<std::string> removed(listed.begin(), listed.end()); !removed.empty()) {
    for (const fs::path& path : paths_under(work.upload) | std::views::reverse) {
      if (std::error_code not_empty;
          removed.contains(path) && are_alike(work.copy / path, work.upload / path)) {
        fs::remove(work.copy / path, not_empty);
      }
    }
  }
}

/// An attempt on another host may have removed, or changed back, what this copy had in `work/`.
void undo_what_is_no_longer_kept(const WorkFolder& work, const std::vector<std::string>& record) {
  for (const fs::path path : record | std::views::drop(1) | std::views::reverse) {
    const fs::path ours = work.copy / path;
    if (is_present(work.output / "work" / path) || !is_present(ours) ||
        fs::canonical(ours.parent_path()) != (fs::canonical(work.copy) / path).parent_path()) {
      continue;  // The last: through a link, a file outside the copy would go.
    }
    const fs::path original = work.upload / path;
    std::error_code not_empty;
    if (!are_alike(ours, original) && fs::remove(ours, not_empty) && is_present(original)) {
      fs::copy(original, ours, fs::copy_options::copy_symlinks | fs::copy_options::recursive);
    }
  }
}

void keep_removals(const WorkFolder& work) {
  std::string removed;
  for (const fs::path& path : paths_under(work.upload)) {
    if (!is_present(work.copy / path)) {
      removed += path.string() + '\0';
    }
  }
  if (removed.empty()) {
    fs::remove(work.output / removals_file);
  } else if (read_file(work.output / removals_file) != removed) {
    fs::create_directories(work.output);
    // In place: a kill would leave a temporary file in the output, and this is done again anyway.
    write_file(work.output / removals_file, removed);
    sync_path(work.output / removals_file);
    sync_path(work.output);
  }
}

}  // namespace

void WorkFolder::prepare() const {
  create_folders_durably(copy.parent_path());
  const File record = lock_record(copy);
  std::string text = std::to_string(attempt) + '\0';
  if (!fs::exists(copy)) {
    copy_tree(upload, copy);
  } else if (const std::string before = record.read_rest(); before.starts_with(text)) {
    return;
  } else {
    undo_what_is_no_longer_kept(*this, nonempty_parts(before, '\0'));
  }
  repeat_removals(*this);
  if (const fs::path kept = output / "work"; fs::is_directory(fs::symlink_status(kept))) {
    for (const fs::path& path : paths_under(kept)) {
      if (!has_later_change(*this, path)) {
        bring_over(kept, copy, path);
      }
      text += path.string() + '\0';
    }
  }
  write_file(copy.string() + storage::Storage::work_record_suffix, text);
  record.sync();
}

bool WorkFolder::keep_changes() const {
  if (!fs::is_directory(copy)) {
    return true;
  }
  const File record = lock_record(copy);
  const std::vector<std::string> brought_in = nonempty_parts(record.read_rest(), '\0');
  if (!brought_in.empty() && brought_in.front() != std::to_string(attempt)) {
    return false;  // This attempt never began here, or a later one has the copy now.
  }
  const fs::path kept = output / "work";
  for (const std::string& path : brought_in | std::views::drop(1) | std::views::reverse) {
    if (std::error_code not_empty;
        !is_present(copy / path) || are_alike(copy / path, upload / path)) {
      fs::remove(kept / path, not_empty);
    }
  }
  const std::set<std::string> listed(brought_in.begin(), brought_in.end());
  std::string newly_kept;
  for (const fs::path& path : paths_under(copy)) {
    try {
      if (!are_alike(copy / path, upload / path)) {
        fs::create_directories(kept);
        bring_over(copy, kept, path);
        newly_kept += listed.contains(path) ? "" : path.string() + '\0';
      }
    } catch (const std::system_error&) {
      if (is_present(copy / path)) {  // Or a rank that still runs has just removed it.
        throw;
      }
    }
  }
  if (fs::is_directory(kept)) {
    sync_tree(kept);
    sync_path(output);
  }
  if (!brought_in.empty()) {
    record.write(newly_kept);
  }
  if (fs::is_directory(upload)) {
    keep_removals(*this);
  }
  return true;
}

}  // namespace jobq::workers
