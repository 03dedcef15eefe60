#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "workers/mirror/log_copier.hpp"
#include "workers/mirror/mirror.hpp"
#include "workers/mirror/volume_copy.hpp"
#include "workers/run/collector.hpp"

namespace jobq::workers {

/// The files of one run on a host that does not see the queue's storage. They are safe from the
/// mirror's sweep while this lives.
///
/// Calls block. After an exception other than UserError, call again: nothing is sent twice.
class RunFiles {
 public:
  /// `tell` is given what the user should hear of, although the run goes on.
  RunFiles(Mirror& mirror, protocol::Start start, std::function<void(std::string)> tell);

  /// All that the run reads. Throws UserError if that cannot be had, and std::system_error if this
  /// host cannot keep it.
  void fetch(const std::stop_token& stop);

  /// Sends the files that the batch speaks of, so that the queue may be told. What the queue will
  /// never take is struck from the batch, and fails the run if it matters.
  void deliver(Collector::Batch& batch, const std::stop_token& stop);

  /// In place of that, for a run that has been given up. Its files stay on this host. The batch
  /// can be reported even if this throws.
  void keep(Collector::Batch& batch);

  [[nodiscard]] LogCopier& log() { return log_; }

 private:
  void use(std::string_view path, const std::stop_token& stop);
  void fetch_snapshot(const std::string& path, const std::stop_token& stop);
  void fetch_input(const std::string& output, const std::stop_token& stop);
  void fetch_own_output(const std::stop_token& stop);
  /// Made on first use, since it opens a file, and the constructor must not fail.
  [[nodiscard]] VolumeCopy& volume(const std::string& path);
  /// Before a download replaces their files.
  void keep_earlier_attempts(TaskId task, int open_attempt);
  void download(const std::string& path, protocol::TreeReceiver::Mode mode,
                const std::stop_token& stop, const protocol::TreeReceiver::Chooser& choose = {});

  bool deliver_checkpoint(const std::string& path, const std::stop_token& stop);
  void deliver_volumes(const protocol::RunEnd& end, const std::stop_token& stop);
  bool is_last_rank_here();
  [[nodiscard]] protocol::Tree changes_to_output(const protocol::RunEnd& end) const;
  void deliver_uploads(std::vector<TaskSpec>& children, const std::stop_token& stop);
  void upload(const std::string& path, const fs::path& folder, const protocol::Tree& tree,
              const std::stop_token& stop);
  [[nodiscard]] fs::path baseline() const;

  Mirror& mirror_;
  const storage::Storage& storage_;
  protocol::Start start_;
  std::string output_;
  std::function<void(std::string)> tell_;
  LogCopier log_;
  std::optional<PathLocks> using_;
  std::optional<PathLocks> writing_;
  std::size_t inputs_fetched_ = 0;
  std::string delivered_checkpoint_;
  std::string bad_last_checkpoint_;
  /// The paths of the queue volumes that have yet to be delivered.
  std::vector<std::string> volumes_;
  std::map<std::string, VolumeCopy> copies_;
  std::string bad_volume_;
};

}  // namespace jobq::workers
