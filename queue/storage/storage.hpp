#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.hpp"
#include "queue/model/ids.hpp"

namespace jobq::storage {

/// One queue's files, as this host sees them. Rows and messages hold the relative paths that the
/// static functions give, since each host may mount the storage somewhere else.
class Storage {
 public:
  /// Several queues may share `root`: each has a folder named by its id.
  Storage(const fs::path& root, std::string queue_id)
      : folder_(root / queue_id), queue_id_(std::move(queue_id)) {}

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  [[nodiscard]] fs::path resolve(std::string_view relative) const { return folder_ / relative; }

  /// Makes the folder and its marker, if they are missing.
  void create() const;

  /// Whether the marker is there. If not, the path is wrong or a mount is missing.
  [[nodiscard]] bool is_present() const;
  /// Throws std::system_error if it is not. Call it before making a folder, which would otherwise
  /// end up beneath the mount point.
  void require_present() const;

  static std::string output(TaskId task);
  /// Holds the number of the latest attempt to start, from the second one on.
  static std::string stamp(TaskId task);
  /// A task's own copy of its upload.
  static std::string work(TaskId task);
  /// After `work`, it names the file in which workers note what they have put into the copy.
  static constexpr const char* work_record_suffix = ".restored";
  /// Holds the outputs and copies that `jq retry --fresh` has taken from the task.
  static std::string set_aside(TaskId task);
  static std::string logs(TaskId task);
  static std::string checkpoints(TaskId task);
  static std::string log(const RunId& run);
  static std::string staging(const RunId& run);
  /// Named by the event that announced it, so that taking it over twice gives one folder.
  static std::string checkpoint(const RunId& run, std::int64_t event_offset);
  static std::string upload(std::string_view digest);
  /// Everything that goes when a task is pruned.
  static std::vector<std::string> all_of(TaskId task);

 private:
  fs::path folder_;
  std::string queue_id_;
};

}  // namespace jobq::storage
