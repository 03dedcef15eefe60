#pragma once

#include <memory>
#include <span>

#include "base/flag.hpp"
#include "queue/storage/bell.hpp"

namespace jobq::provisioners {

/// Ends the reconciler's sleep. Copies share it, and any thread may ring.
class Wakeup {
 public:
  void ring() const { flag_->raise(); }
  /// Returns at a ring of this or of one of `bells`, at a stop signal, or after `limit`. True if
  /// this was rung.
  [[nodiscard]] bool wait(Millis limit, std::span<const storage::BellListener> bells = {}) const;

 private:
  std::shared_ptr<Flag> flag_ = std::make_shared<Flag>();
};

/// From now on SIGTERM, SIGINT and SIGHUP end no process, but make `is_stop_requested` true.
void catch_stop_signals();
bool is_stop_requested();

}  // namespace jobq::provisioners
