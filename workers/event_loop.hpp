#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace jobq {

/// The worker's main thread, and the threads that do its blocking work. It is a thin cover over
/// Asio, whose headers are slow to compile. Callbacks run on the thread that calls `run`.
class EventLoop {
 public:
  using Callback = std::function<void()>;
  /// Its callback is not called once it is destroyed or replaced.
  using Subscription = std::shared_ptr<void>;

  /// The queue has a thread to itself, so that slow files never delay a heartbeat.
  enum class Lane : std::uint8_t { queue, files };

  EventLoop();
  ~EventLoop();

  /// Until `stop`, or until a callback throws. Then waits for the work that the lanes have begun.
  void run();
  void stop();

  void post(Callback callback);
  [[nodiscard]] Subscription after(Millis delay, Callback callback);
  /// The callback must read all there is. The descriptor stays the caller's.
  [[nodiscard]] Subscription when_readable(int descriptor, Callback callback);
  [[nodiscard]] Subscription on_signals(const std::vector<int>& signals, Callback callback);

  /// Runs `work` on another thread, then on this one the callback that it returns. If `work`
  /// throws, `on_error` gets the message instead.
  void offload(Lane lane, std::function<Callback()> work,
               std::function<void(const std::string&)> on_error);

 private:
  struct Asio;
  std::unique_ptr<Asio> asio_;
};

}  // namespace jobq
