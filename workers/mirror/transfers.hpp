#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <semaphore>
#include <stop_token>
#include <string>
#include <vector>

#include "queue/protocol/tree_receiver.hpp"
#include "workers/link/pipe.hpp"

namespace jobq::workers {

/// Moves folders through the pipe for files, for any number of threads. Each gets turns of about a
/// second, so logs and small folders pass a large one.
///
/// Calls block, and throw as Pipe::Turn does. After any failure that is not a UserError, and after
/// `stop`, calling again goes on where it left off.
class Transfers {
 public:
  explicit Transfers(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {}

  [[nodiscard]] Pipe& pipe() const { return *pipe_; }

  /// What a turn should carry, at the speed of the last ones.
  [[nodiscard]] std::int64_t turn_bytes() const { return turn_bytes_; }

  /// `receiver_for` is given the folder's list. Returns its receiver, finished.
  protocol::TreeReceiver download(
      const protocol::Fetch& fetch,
      const std::function<protocol::TreeReceiver(protocol::Tree)>& receiver_for,
      const std::stop_token& stop);

  /// Sends the entries of `folder` that are in `tree`. Returns those that the queue left out.
  std::vector<std::string> upload(const protocol::Parcel& parcel, const fs::path& folder,
                                  const protocol::Tree& tree, const std::stop_token& stop);

 private:
  class Place;

  void learn(std::int64_t carried, Millis began);

  std::shared_ptr<Pipe> pipe_;
  std::counting_semaphore<> places_{protocol::most_transfers_at_once};
  std::atomic<std::int64_t> turn_bytes_ = protocol::piece_bytes;
};

/// Throws if `stop` has been asked for.
void throw_if_stopped(const std::stop_token& stop);

}  // namespace jobq::workers
