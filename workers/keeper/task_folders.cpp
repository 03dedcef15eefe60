#include "workers/keeper/task_folders.hpp"

#include <sys/stat.h>

#include <charconv>
#include <system_error>

#include "queue/files/storage.hpp"
#include "queue/model/errors.hpp"
#include "workers/host/work_folder.hpp"

namespace jobq {

void prepare_folders(const RunOrder& order) {
  if (order.attempt > 1 && fs::exists(order.output) && !fs::is_directory(order.output)) {
    throw UserError("its output folder '" + order.output + "' has become a file; remove that");
  }
  if (::mkdir(order.output.c_str(), 0777) != 0) {
    fs::create_directories(order.output);
  }
  // The first attempt has no one to shut out, and most tasks have no other.
  if (order.attempt > 1 && !is_superseded(order)) {
    replace_file(order.stamp, std::to_string(order.attempt));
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

void sync_results(const RunOrder& order) {
  // If the storage has been unmounted, the task has written into the folder beneath it.
  if (const fs::path storage = fs::path(order.output).parent_path().parent_path();
      !Storage(storage.parent_path(), storage.filename()).is_present()) {
    throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory),
                            "the storage '" + storage.string() + "' has gone");
  }
  if (fs::is_directory(order.output) && !fs::is_empty(order.output)) {
    sync_tree(order.output);
    sync_path(fs::path(order.output).parent_path());
  }
  if (!order.upload.empty() && fs::is_directory(order.cwd)) {
    sync_tree(order.cwd);
  }
  if (fs::exists(order.events) && !fs::is_empty(order.events)) {
    sync_path(order.events);
  }
}

}  // namespace jobq
