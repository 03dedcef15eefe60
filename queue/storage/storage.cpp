#include "queue/storage/storage.hpp"

#include <sys/stat.h>

#include <system_error>

#include "queue/storage/volume_claims.hpp"

namespace jobq::storage {
namespace {

constexpr std::string_view marker = "queue-id";

std::string attempt_and_rank(const RunId& run) {
  return std::to_string(run.attempt) + "." + std::to_string(run.rank);
}

}  // namespace

void Storage::create() const {
  if (!is_present()) {
    create_folders_durably(folder_);
    // Uploads and logs may hold secrets. Some network file systems have no modes.
    ::chmod(folder_.c_str(), S_IRWXU);
    create_folders_durably(resolve(output(0)).parent_path());
    replace_file(resolve(marker), queue_id_ + "\n");
  }
}

bool Storage::is_present() const {
  std::error_code unreachable;
  return fs::exists(resolve(marker), unreachable);
}

void Storage::require_present() const {
  if (!is_present()) {
    throw std::system_error(std::make_error_code(std::errc::no_such_device),
                            "the storage '" + folder_.string() + "' has gone; mount it again");
  }
}

// The `tasks` view spells this path too.
std::string Storage::output(TaskId task) {
  return "outputs/" + std::to_string(task);
}

std::string Storage::stamp(TaskId task) {
  return output(task) + ".attempt";
}

std::string Storage::work(TaskId task) {
  return "work/" + std::to_string(task);
}

std::string Storage::set_aside(TaskId task) {
  return "set-aside/" + std::to_string(task);
}

std::string Storage::logs(TaskId task) {
  return "logs/" + std::to_string(task);
}

std::string Storage::checkpoints(TaskId task) {
  return "checkpoints/" + std::to_string(task);
}

std::string Storage::log(const RunId& run) {
  return logs(run.task) + "/" + attempt_and_rank(run) + ".log";
}

std::string Storage::staging(const RunId& run) {
  return checkpoints(run.task) + "/staging-" + attempt_and_rank(run);
}

std::string Storage::checkpoint(const RunId& run, std::int64_t event_offset) {
  return checkpoints(run.task) + "/" + attempt_and_rank(run) + "-" + std::to_string(event_offset);
}

std::string Storage::upload(std::string_view digest) {
  return "uploads/" + std::string(digest);
}

std::vector<std::string> Storage::all_of(TaskId task) {
  return {output(task),      stamp(task),
          work(task),        logs(task),
          checkpoints(task), volume_claims_of(task),
          set_aside(task),   work(task) + work_record_suffix};
}

}  // namespace jobq::storage
