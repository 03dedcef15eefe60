#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "queue/model/state.hpp"

// What a worker and its keepers say to each other. Paths are absolute, and empty when unused.
// Fields go by their order. Add them only at the end: a worker may outlive an upgrade of its
// keeper.

namespace jobq::workers {

/// A keeper finds its socket to the worker here, and the lock on the worker's spool.
inline constexpr int keeper_socket = 0;
inline constexpr int keeper_spool_lock = 3;

struct RunOrder {
  std::vector<std::string> command;
  Environment environment;
  std::string cwd;
  /// Copied to `cwd`, unless that exists.
  std::string upload;

  int attempt = 0;
  std::string stamp;
  std::string output;
  std::string log;
  std::int64_t log_limit = 0;
  /// These two exist only once the task has used them.
  std::string events;
  std::string staging;
  std::string exit_record;
  /// Holds `plain_exit()`. A link to it is a much cheaper record than a new file.
  std::string plain_exit_record;

  /// Zero is no limit.
  std::int64_t timeout_ms = 0;
  std::int64_t grace_ms = 0;
  std::int64_t memory = 0;
  std::string cgroups;
  std::vector<std::string> gpu_locks;
  /// After how long without work to send Idleness. Zero is never.
  std::int64_t patience_ms = 0;
  /// How long to keep a warm process for the next task of its kind. Zero is a plain start.
  std::int64_t keep_warm_ms = 0;
  /// An earlier order of the same run has begun the log.
  bool continues_log = false;
  /// The checkpoints and outputs that the task is given.
  std::vector<std::string> read_only;
  /// The folders of its queue volumes, to be made and synced.
  std::vector<std::string> volumes;
  /// For Started::commit.
  bool asks_git = false;
  /// What a warm Python imports, with commas between. Empty for a program that stays warm by
  /// itself.
  std::string preload;
  /// The patience is the task's `--stall`, and not that of a rank.
  bool watches_for_stall = false;
  /// For a task in a container, whose processes need not be the keeper's: a line of shell that
  /// takes the place of SIGTERM. `$1` is the command's process.
  std::string stop_script;
};

struct StopOrder {
  Outcome reason = Outcome::stopped;
  /// SIGKILL, without SIGTERM and the grace first.
  bool at_once = false;
  /// For Exit::detail.
  std::string detail;
};

/// For the running task's log.
struct LogNote {
  std::string text;
};

/// Suspends the task's processes while its checkpoints leave, or lets them go on. So does a stop.
struct PauseOrder {
  bool is_paused = false;
};

struct Started {
  int pid = 0;
  /// Of the task's folder, just before; empty if it has none.
  std::string commit;
  bool is_dirty = false;
};

/// Sent when it changes.
struct Idleness {
  /// The order's patience, or zero if the task is at work again.
  std::int64_t idle_ms = 0;
  /// For that long it has done nothing but, perhaps, use the CPU.
  bool is_silent = false;

  bool operator==(const Idleness&) const = default;
};

/// How a task's processes ended. They are all gone, and its outputs are synced if it exited with 0.
struct Exit {
  /// -1 if it did not exit by itself, or never started.
  int code = -1;
  int signal = 0;
  /// `succeeded` if the keeper did not step in; else why it did.
  Outcome intervention = Outcome::succeeded;
  /// The keeper's own words, where it could not do its part.
  std::string detail;
  /// How long the event file was when the task was asked to stop.
  std::int64_t events_before_stop = 0;
  std::string stderr_end;
  /// Some process would not die. The keeper stays with it, and takes no more orders.
  bool stuck = false;
  /// When it exited or was asked to, since 1970.
  std::int64_t at_ms = 0;
  /// It exited with 0 by itself, and left no event, staged file or copy to be looked at.
  bool is_plain = false;
  /// The storage was nearly full shortly before the end, whatever the task has removed since.
  bool was_disk_low = false;
};

inline Exit plain_exit() {
  return {.code = 0, .is_plain = true};
}

using KeeperMessage =
    std::variant<RunOrder, StopOrder, Started, Exit, Idleness, LogNote, PauseOrder>;

std::string encode(const KeeperMessage& message);

/// Takes one message off the front of `bytes`; nullopt if it is not all there.
std::optional<KeeperMessage> decode(std::string& bytes);

/// One end of the socket between the two.
class KeeperChannel {
 public:
  explicit KeeperChannel(File socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }

  /// A peer that has gone is no error here: `receive` will say so.
  void send(const KeeperMessage& message) const;

  /// Does not block.
  std::optional<KeeperMessage> receive();
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  File socket_;
  std::string received_;
  bool closed_ = false;
};

}  // namespace jobq::workers
