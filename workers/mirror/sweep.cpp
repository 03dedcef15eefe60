#include "workers/mirror/sweep.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <spdlog/spdlog.h>

#include "base/command_line/arguments.hpp"
#include "base/disk_space.hpp"
#include "base/read_only.hpp"
#include "queue/storage/environments.hpp"
#include "queue/storage/shared_files.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/storage/volume_claims.hpp"
#include "queue/storage/volumes.hpp"
#include "workers/data/data_copy.hpp"
#include "workers/mirror/undelivered.hpp"
#include "workers/mirror/volume_copy.hpp"

namespace jobq::workers {
namespace {

constexpr auto longest_unused = std::chrono::days(7);

std::vector<std::string> paths_in(const storage::Storage& storage, const fs::path& folder) {
  std::vector<std::string> paths;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(storage.resolve(folder.string()), missing)) {
    paths.push_back(folder / entry.path().filename());
  }
  return paths;
}

fs::path above(const std::string& path) {
  return fs::path(path).parent_path();
}

class Sweep {
 public:
  explicit Sweep(Mirror& mirror) : mirror_(mirror), storage_(mirror.storage()) {}

  void remove_spent() {
    std::set<TaskId> tasks;
    for (const fs::path example :
         {storage::Storage::output(0), storage::Storage::work(0), Mirror::baselines(0),
          storage::Storage::logs(0), storage::Storage::checkpoints(0),
          storage::volume_claims_of(0)}) {
      for (const fs::path path : paths_in(storage_, example.parent_path())) {
        if (const std::optional<TaskId> task = read_integer(path.filename().string())) {
          tasks.insert(*task);
        }
      }
    }
    // Few at a time, so that what the queue said is still fresh when it is acted on.
    for (protocol::Survey survey; !tasks.empty(); survey = {}) {
      std::map<TaskId, std::vector<std::string>> checkpoints;
      while (!tasks.empty() && survey.tasks.size() < protocol::Survey::most_tasks) {
        const TaskId task = survey.tasks.emplace_back(tasks.extract(tasks.begin()).value());
        // Listed before the question, as the answer says nothing of those that come after it.
        checkpoints[task] = paths_in(storage_, storage::Storage::checkpoints(task));
      }
      const auto answer = Pipe::Turn(mirror_.transfers().pipe()).ask<protocol::Standings>(survey);
      for (const protocol::Standing& standing : answer.tasks) {
        keep_what_was_never_delivered(standing);
        judge_checkpoints(standing, checkpoints[standing.task]);
        judge_task(standing);
        judge_volume_claims(standing);
      }
    }
  }

  void make_room(std::int64_t bytes) {
    for (const fs::path& folder :
         {above(storage::Storage::upload("any")), fs::path(Mirror::partials),
          fs::path(storage::volumes_folder), fs::path(storage::environments_folder)}) {
      for (const std::string& path : paths_in(storage_, folder)) {
        keep(path);
      }
    }
    for (const std::string& path : paths_in(storage_, DataCopy::all)) {
      DataCopy(mirror_, path).remove_old_versions();
      keep(path);
    }
    std::ranges::sort(useful_, {}, &Copy::used_at);
    for (const Copy& copy : useful_) {
      const DiskSpace space = disk_space(storage_.folder());
      if (space.free - bytes >= 2 * space.floor &&
          fs::file_time_type::clock::now() - copy.used_at < longest_unused) {
        break;
      }
      if (above(copy.path) == storage::environments_folder) {
        storage::remove_environment(storage_.resolve(copy.path));
      } else if (!storage::volume_of_path(copy.path)) {
        remove(copy.path, {copy.path});
      } else if (!has_unsent_files(storage_, copy.path)) {
        remove(copy.path, {copy.path, record_of_volume(copy.path)});
      }
      if (above(copy.path) == above(storage::Storage::upload("any"))) {
        storage::SharedFiles(storage_).remove_unused();
      }
    }
  }

 private:
  struct Copy {
    std::string path;
    fs::file_time_type used_at;
  };

  static bool may_be_undelivered(const std::string& path, const protocol::Standing& standing) {
    const std::optional<storage::CheckpointName> name = storage::read_checkpoint_name(path);
    if (standing.open_attempt == 0 || storage::is_joined_checkpoint(path) ||
        (name && name->run.attempt < standing.open_attempt)) {
      return false;
    }
    const auto rank = static_cast<std::size_t>(name ? name->run.rank : 0);
    return !name || rank >= standing.checkpoints_recorded.size() ||
           name->event_offset > standing.checkpoints_recorded[rank];
  }

  void keep_what_was_never_delivered(const protocol::Standing& standing) {
    const PathLocks locks = mirror_.new_locks();
    if (locks.try_take(storage::Storage::output(standing.task), PathLocks::Right::use,
                       PathLocks::Kind::alone)) {
      for (const std::string& message :
           keep_unsettled(storage_, standing.task, standing.open_attempt)) {
        spdlog::warn("task {}: {}", standing.task, message);
      }
    }
  }

  void judge_checkpoints(const protocol::Standing& standing,
                         const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      if (path == standing.latest_checkpoint) {
        keep(path);
      } else if (!may_be_undelivered(path, standing)) {
        remove(path, {path});
      }
    }
  }

  /// They are no copies, so lack of room is no reason. A step locks the folder that it uses.
  void judge_volume_claims(const protocol::Standing& standing) {
    const fs::path folder = storage_.resolve(storage::volume_claims_of(standing.task));
    const File lock = File::open_if_exists(folder, O_RDONLY | O_DIRECTORY);
    if (standing.is_done && lock && lock.try_lock(LOCK_EX)) {
      remove_tree(folder);
    }
  }

  void judge_task(const protocol::Standing& standing) {
    if (standing.open_attempt != 0) {
      return;
    }
    const TaskId task = standing.task;
    const std::string output = storage::Storage::output(task);
    std::vector<std::string> spent{
        storage::Storage::work(task), storage::Storage::stamp(task), storage::Storage::logs(task),
        Mirror::baselines(task),
        storage::Storage::work(task) + storage::Storage::work_record_suffix};
    if (standing.has_output) {
      keep(output);
    } else {
      spent.push_back(output);
    }
    if (const std::optional<PathLocks> locks = remove(output, spent)) {
      std::error_code not_empty;
      fs::remove(storage_.resolve(storage::Storage::checkpoints(task)), not_empty);
    }
  }

  void keep(std::string path) {
    std::error_code missing;
    const fs::file_time_type used_at = fs::last_write_time(storage_.resolve(path), missing);
    if (!missing) {
      useful_.push_back({.path = std::move(path), .used_at = used_at});
    }
  }

  /// Returns the lock, or nullopt if a run is using it.
  std::optional<PathLocks> remove(std::string_view lock, const std::vector<std::string>& paths) {
    PathLocks locks = mirror_.new_locks();
    if (!locks.try_take(lock, PathLocks::Right::use, PathLocks::Kind::alone)) {
      return std::nullopt;
    }
    for (const std::string& path : paths) {
      // Aside first: half a checkpoint under its own name would pass for the whole.
      const fs::path aside = storage_.resolve(Mirror::partials) / random_name();
      std::error_code missing;
      make_writable(storage_.resolve(path));
      fs::rename(storage_.resolve(path), aside, missing);
      if (!missing) {
        remove_tree(aside);
      }
    }
    return locks;
  }

  Mirror& mirror_;
  const storage::Storage& storage_;
  std::vector<Copy> useful_;
};

}  // namespace

void sweep(Mirror& mirror, std::int64_t bytes) {
  fs::create_directories(mirror.storage().resolve(Mirror::partials));
  Sweep pass(mirror);
  pass.remove_spent();
  pass.make_room(bytes);
}

}  // namespace jobq::workers
