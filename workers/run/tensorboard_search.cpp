#include "workers/run/tensorboard_search.hpp"

#include <charconv>
#include <format>
#include <queue>
#include <tuple>

#include "base/processes.hpp"
#include "workers/host/process_tree.hpp"
#include "workers/run/tensorboard.hpp"

namespace jobq::workers {
namespace {

constexpr int most_descriptors = 1000;
constexpr int most_names = 2000;
/// With more files than this, a folder holds data and not logs.
constexpr int most_files_in_folder = 100;
constexpr int deepest_folder = 6;

/// The number after the first `mark` in a file's name; 0 if there is none.
std::int64_t number_after(const fs::path& file, const std::string& mark) {
  const std::string name = file.filename();
  std::int64_t number = 0;
  if (const std::size_t at = name.find(mark); at != std::string::npos) {
    std::from_chars(name.data() + at + mark.size(), name.data() + name.size(), number);
  }
  return number;
}

/// Until `visit` returns false. A folder may go at any time.
void visit_entries(const fs::path& folder, const auto& visit) {
  std::error_code gone;
  fs::directory_iterator entry(folder, gone);
  while (!gone && entry != fs::directory_iterator() && visit(*entry)) {
    entry.increment(gone);
  }
}

}  // namespace

bool TensorBoardSearch::is_new_event_file(const fs::path& file) const {
  // The name tells when a file was begun, also after it was copied.
  const auto began = std::chrono::floor<std::chrono::seconds>(began_.time_since_epoch());
  return number_after(file, "tfevents.") >= began.count() && !TensorBoardWriter::has_named(file);
}

bool TensorBoardSearch::is_named_after_python(const fs::path& file) const {
  const std::string before_pid =
      std::format("tfevents.{}.{}.", number_after(file, "tfevents."), host_name());
  return pythons_.contains(static_cast<int>(number_after(file, before_pid)));
}

std::set<fs::path> TensorBoardSearch::among_open_files(int first_pid) {
  std::set<fs::path> found;
  for (const ProcessStatus& process : processes_of_run(first_pid)) {
    const fs::path proc = fs::path("/proc") / std::to_string(process.pid);
    std::error_code gone;
    if (fs::read_symlink(proc / "exe", gone).filename().string().starts_with("python")) {
      pythons_.insert(process.pid);
      folders_.insert(fs::read_symlink(proc / "cwd", gone));
    }
    int descriptors = 0;
    visit_entries(proc / "fd", [&](const fs::path& link) {
      const fs::path file = fs::read_symlink(link, gone);
      // The link's own mode is that in which the file is open.
      if (is_new_event_file(file) && (fs::symlink_status(link, gone).permissions() &
                                      fs::perms::owner_write) != fs::perms::none) {
        found.insert(file);
      }
      return ++descriptors < most_descriptors;
    });
  }
  return found;
}

std::set<fs::path> TensorBoardSearch::in_folders() const {
  std::set<fs::path> found;
  // The folders that changed last come first.
  std::priority_queue<std::tuple<fs::file_time_type, int, fs::path>> folders;
  for (const fs::path& folder : folders_) {
    folders.emplace(fs::file_time_type::max(), 0, folder);
  }
  for (int names = 0; has_seen_python() && !folders.empty() && names < most_names;) {
    const int depth = std::get<int>(folders.top());
    const fs::path folder = std::get<fs::path>(folders.top());
    folders.pop();
    int files = 0;
    visit_entries(folder, [&](const fs::directory_entry& entry) {
      std::error_code gone;
      if (!entry.is_directory(gone)) {
        ++files;
        if (is_new_event_file(entry) && is_named_after_python(entry)) {
          found.insert(fs::canonical(entry, gone));
        }
      } else if (depth < deepest_folder && !entry.path().filename().string().starts_with('.')) {
        folders.emplace(entry.last_write_time(gone), depth + 1, entry);
      }
      return ++names < most_names && files < most_files_in_folder;
    });
  }
  return found;
}

}  // namespace jobq::workers
