#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "workers/event_loop.hpp"
#include "workers/mirror/checkpoint_backlog.hpp"
#include "workers/mirror/run_files.hpp"

namespace jobq::workers {

/// Moves one run's files on threads of its own, and keeps trying for as long as it takes. It starts
/// by fetching. Its calls are for the loop's thread, where its callbacks come too.
class RunFileTransfer {
 public:
  struct Callbacks {
    /// With an Exit if the run cannot start.
    std::function<void(std::optional<Exit>)> fetched;
    /// Gives back each batch, in order, once the queue may be told of it. The one with the end is
    /// the last callback.
    std::function<void(Collector::Batch)> delivered;
    std::function<void(const std::string&)> tell;
    /// Whether the task must wait, as its checkpoints would fill the disk before they could leave.
    std::function<void(bool)> congested;
  };

  RunFileTransfer(EventLoop& loop, Mirror& mirror, const protocol::Start& start,
                  Callbacks callbacks);
  RunFileTransfer(const RunFileTransfer&) = delete;
  RunFileTransfer& operator=(const RunFileTransfer&) = delete;
  ~RunFileTransfer();

  /// Takes out of the batch what the queue must not hear of before its files have arrived. The rest
  /// goes ahead, so that metrics are live however large a checkpoint is.
  void take_files_from(Collector::Batch& batch);

  /// `fetched` follows soon, if it is yet to come.
  void stop_fetching() { fetching_.request_stop(); }

  /// For a cancel: files are still delivered, but not waited for if they are held up.
  void lose_patience() { is_impatient_ = true; }

  /// Whether the queue keeps refusing the files, as for lack of room.
  [[nodiscard]] bool is_held_up() const { return is_held_up_; }

  /// For a run that the queue has given up: batches come back at once, without their events.
  void abandon();

 private:
  void work(const std::stop_token& closing);
  std::optional<Exit> fetch();
  void deliver(Collector::Batch batch);
  void send(Collector::Batch& batch);
  void watch_backlog(const std::stop_token& stop);
  bool is_congested();
  void keep(Collector::Batch& batch);
  /// False if it was stopped first.
  bool persist(const std::stop_token& stop, const std::function<void()>& step);
  void follow_log(const std::stop_token& stop);
  void tell(const std::string& text);

  EventLoop& loop_;
  Callbacks callbacks_;
  const storage::Storage& storage_;
  RunId run_;
  RunFiles files_;
  CheckpointBacklog backlog_;
  std::string last_told_;

  std::atomic<bool> is_impatient_ = false;
  std::atomic<bool> is_held_up_ = false;
  std::stop_source fetching_;
  std::stop_source delivering_;
  std::mutex mutex_;
  std::condition_variable_any has_batch_;
  std::deque<Collector::Batch> batches_;
  /// A checkpoint, and when it arrived.
  std::pair<std::string, Millis> last_sent_;
  std::jthread thread_;
};

}  // namespace jobq::workers
