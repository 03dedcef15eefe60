#pragma once

#include <functional>
#include <utility>

#include "queue/model/ids.hpp"
#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// Where a worker's runs become processes. Tests put a pretence in its place.
class Keepers {
 public:
  struct Listener {
    std::function<void(const RunId&, const Started&)> started;
    std::function<void(const RunId&, Exit)> ended;
    /// The task's processes may still be there, in this session among others.
    std::function<void(const RunId&, int session)> keeper_died;
    std::function<void(const RunId&, Idleness)> idleness_changed;
  };

  virtual ~Keepers() = default;

  /// Call it before the first `run`.
  void report_to(Listener listener) { listener_ = std::move(listener); }

  /// Throws std::runtime_error if a keeper is needed and cannot be started.
  virtual void run(const RunId& run, const RunOrder& order) = 0;

  /// Does nothing if the run has ended.
  virtual void stop(const RunId& run, const StopOrder& order) = 0;
  /// Likewise.
  virtual void add_to_log(const RunId& run, const LogNote& note) = 0;
  virtual void pause(const RunId& run, PauseOrder order) = 0;

 protected:
  [[nodiscard]] const Listener& listener() const { return listener_; }

 private:
  Listener listener_;
};

}  // namespace jobq::workers
