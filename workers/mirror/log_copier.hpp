#pragma once

#include <cstdint>
#include <mutex>
#include <stop_token>
#include <utility>

#include "workers/mirror/transfers.hpp"

namespace jobq::workers {

/// Keeps the queue's copy of a run's log up to date. Any thread may call it. Calls block, and after
/// an exception go on where they left off.
class LogCopier {
 public:
  LogCopier(Transfers& transfers, fs::path log, const RunId& run)
      : transfers_(transfers), log_(std::move(log)), run_(run) {}

  /// Sends some of what is new; false if there was nothing.
  bool send_more();

  /// Sends the rest, and has the queue sync it.
  void finish(const std::stop_token& stop);

 private:
  void send(const protocol::LogPiece& piece, std::string_view bytes);

  Transfers& transfers_;
  fs::path log_;
  RunId run_;

  std::mutex mutex_;
  std::int64_t part_ = 0;
  /// Of `part_`.
  std::int64_t sent_ = 0;
  /// The queue takes no more of it, which is no reason to fail the run.
  bool is_refused_ = false;
};

}  // namespace jobq::workers
