#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace jobq::workers {

/// The worker's main thread, and the threads that do its blocking work. Callbacks run on the thread
/// that calls `run`.
class EventLoop {
 public:
  using Callback = std::function<void()>;
  /// Its callback is not called once it is destroyed or replaced.
  using Subscription = std::shared_ptr<void>;

  /// The queue has a thread to itself, so that slow files never delay a heartbeat.
  enum class Lane : std::uint8_t { queue, files };

  virtual ~EventLoop() = default;

  /// The one that its timers go by.
  [[nodiscard]] virtual const Clock& clock() const = 0;

  /// Until `stop`, or until a callback throws. Then waits for the work that the lanes have begun.
  virtual void run() = 0;
  virtual void stop() = 0;

  virtual void post(Callback callback) = 0;
  [[nodiscard]] virtual Subscription after(Millis delay, Callback callback) = 0;
  /// The callback must read all there is. The descriptor stays the caller's.
  [[nodiscard]] virtual Subscription when_readable(int descriptor, Callback callback) = 0;
  [[nodiscard]] virtual Subscription on_signals(const std::vector<int>& signals,
                                                Callback callback) = 0;

  /// Runs `work` on another thread, then on this one the callback that it returns. If `work`
  /// throws, `on_error` gets the message instead.
  virtual void offload(Lane lane, std::function<Callback()> work,
                       std::function<void(const std::string&)> on_error) = 0;
};

/// On Asio, whose headers are slow to compile.
std::unique_ptr<EventLoop> make_event_loop();

}  // namespace jobq::workers
