#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "workers/mirror/mirror.hpp"

namespace jobq::workers {

/// One run's share in a host's copy of a queue volume. The runs of a host write to that copy
/// together, as they would to the volume itself. A record lists the files as they were when the
/// copy and the volume last agreed, which tells whose change a difference is.
///
/// Calls block, and may be repeated after an exception.
class VolumeCopy {
 public:
  using Chooser = protocol::TreeReceiver::Chooser;

  /// The copy is safe from the sweep from `fetch` on, while this lives.
  VolumeCopy(Mirror& mirror, protocol::Parcel parcel);

  /// Brings in what others have changed, and leaves what has been changed here.
  void fetch(const std::function<void(const Chooser&)>& download, const std::stop_token& stop);

  /// Sends what has been changed here, and leaves what others have changed. Unless the task
  /// `has_exited`, missing files may have been purged, and are not removed from the volume.
  void deliver(bool has_exited, const std::function<void(const protocol::Tree&)>& upload,
               const std::stop_token& stop);

  /// In place of that. Moves the changes to refused/, or a later run would send them, unless other
  /// runs are using the copy. Returns the end of a message that says where; empty if none moved.
  [[nodiscard]] std::string set_changes_aside();

 private:
  [[nodiscard]] const std::string& path() const { return parcel_.path; }
  [[nodiscard]] bool is_only_user() const;
  void write_record(protocol::Tree tree) const;

  Mirror& mirror_;
  protocol::Parcel parcel_;
  fs::path folder_;
  PathLocks share_;
};

/// Relative to the mirror, as `path` is.
std::string record_of_volume(const std::string& path);

/// Whether the copy at `path` holds a file that the queue has not been sent.
bool has_unsent_files(const storage::Storage& mirror, const std::string& path);

}  // namespace jobq::workers
