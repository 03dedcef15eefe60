#pragma once

#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <utility>

#include "tests/support/fake_clock.hpp"
#include "workers/event_loop.hpp"

namespace jobq {

/// An event loop with no threads, in which time passes only when the test says so.
class ManualLoop final : public EventLoop {
 public:
  explicit ManualLoop(FakeClock& clock) : clock_(clock) {}

  [[nodiscard]] bool has_stopped() const { return has_stopped_; }

  /// Does all that is due now, and then all that comes due within `time`.
  void pass(Millis time) {
    const Millis end = clock_.uptime() + time;
    for (run(); !has_stopped_ && !timers_.empty() && timers_.begin()->first <= end; run()) {
      const auto timer = timers_.extract(timers_.begin());
      clock_.advance(timer.key() - clock_.uptime());
      call(timer.mapped());
    }
    clock_.advance(end - clock_.uptime());
  }

  void signal() {
    call(on_signal_);
    run();
  }

  [[nodiscard]] const Clock& clock() const override { return clock_; }

  /// Unlike the real one, it returns when nothing is due.
  void run() override {
    while (!has_stopped_ && !posted_.empty()) {
      const Callback next = std::move(posted_.front());
      posted_.pop_front();
      next();
    }
  }

  void stop() override { has_stopped_ = true; }
  void post(Callback callback) override { posted_.push_back(std::move(callback)); }

  Subscription after(Millis delay, Callback callback) override {
    const auto held = std::make_shared<Callback>(std::move(callback));
    timers_.emplace(clock_.uptime() + delay, held);
    return held;
  }

  Subscription when_readable(int /*descriptor*/, Callback /*callback*/) override { return {}; }

  Subscription on_signals(const std::vector<int>& /*signals*/, Callback callback) override {
    const auto held = std::make_shared<Callback>(std::move(callback));
    on_signal_ = held;
    return held;
  }

  void offload(Lane /*lane*/, std::function<Callback()> work,
               std::function<void(const std::string&)> on_error) override {
    post([this, work = std::move(work), on_error = std::move(on_error)] {
      try {
        post(work());
      } catch (const std::exception& error) {
        post([on_error, message = std::string(error.what())] { on_error(message); });
      }
    });
  }

 private:
  static void call(const std::weak_ptr<Callback>& callback) {
    if (const std::shared_ptr<Callback> alive = callback.lock()) {
      (*alive)();
    }
  }

  FakeClock& clock_;
  std::deque<Callback> posted_;
  std::multimap<Millis, std::weak_ptr<Callback>> timers_;
  std::weak_ptr<Callback> on_signal_;
  bool has_stopped_ = false;
};

}  // namespace jobq
