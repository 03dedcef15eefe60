#include "workers/keeper/task_folders.hpp"

#include <sys/stat.h>

#include <charconv>
#include <system_error>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/read_only.hpp"
#include "queue/storage/storage.hpp"
#include "workers/host/work_folder.hpp"

namespace jobq::workers {
namespace {

storage::Storage storage_of(const RunOrder& order) {
  const fs::path folder = fs::path(order.output).parent_path().parent_path();
  return {folder.parent_path(), folder.filename()};
}

}  // namespace

void prepare_folders(const RunOrder& order) {
  storage_of(order).require_present();
  if (order.attempt > 1 && fs::exists(order.output) && !fs::is_directory(order.output)) {
    throw UserError("its output folder '" + order.output + "' has become a file; remove that");
  }
  if (::mkdir(order.output.c_str(), 0777) != 0) {
    fs::create_directories(order.output);
  }
  // The first attempt has no one to shut out, and most tasks have no other.
  if (order.attempt > 1 && !is_superseded(order)) {
    replace_file(order.stamp, std::to_string(order.attempt));
    make_writable(order.output);  // It may be another task's input.
  }
  for (const std::string& volume : order.volumes) {
    create_folders_durably(volume);
  }
  if (!order.upload.empty()) {
    WorkFolder{
        .upload = order.upload, .copy = order.cwd, .output = order.output, .attempt = order.attempt}
        .prepare();
  }
}

bool is_superseded(const RunOrder& order) {
  try {
    const std::string stamp = read_file(order.stamp).value_or("");
    int latest = 0;
    std::from_chars(stamp.data(), stamp.data() + stamp.size(), latest);
    return latest > order.attempt;
  } catch (const std::system_error&) {
    return false;  // Storage that is away for a moment says nothing about other attempts.
  }
}

bool has_written_beneath_storage(const RunOrder& order) {
  const storage::Storage storage = storage_of(order);
  // The marker is asked for twice, in case the mount has just come back.
  std::error_code unreachable;
  return !storage.is_present() && fs::exists(storage.folder(), unreachable) &&
         !storage.is_present();
}

bool is_storage_low(const RunOrder& order) {
  try {
    return disk_space(order.output).is_low();
  } catch (const std::system_error&) {
    return false;
  }
}

void sync_results(const RunOrder& order) {
  storage_of(order).require_present();
  if (fs::is_directory(order.output) && !fs::is_empty(order.output)) {
    sync_tree(order.output);
    sync_path(fs::path(order.output).parent_path());
  }
  if (!order.upload.empty() && fs::is_directory(order.cwd)) {
    sync_tree(order.cwd);
  }
  for (const std::string& volume : order.volumes) {
    if (fs::is_directory(volume)) {
      sync_tree(volume);
    }
  }
  if (fs::exists(order.events) && !fs::is_empty(order.events)) {
    sync_path(order.events);
  }
}

}  // namespace jobq::workers
