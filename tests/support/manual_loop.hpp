#pragma once

#include <deque>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include "tests/support/fake_clock.hpp"
#include "workers/event_loop.hpp"

namespace jobq {

/// An event loop with no threads, in which nothing happens and no time passes until the test says.
class ManualLoop final : public workers::EventLoop {
 public:
  explicit ManualLoop(FakeClock& clock) : clock_(clock) {}

  [[nodiscard]] bool has_stopped() const { return has_stopped_; }

  /// Does all that is due on the main thread.
  void turn() {
    while (!has_stopped_ && !due_.empty() && due_.begin()->first <= clock_.uptime()) {
      due_.extract(due_.begin()).mapped()();
    }
  }

  /// The lane does a piece of work, or the main thread gets the result of one. False if it is idle.
  bool advance(Lane lane) {
    std::deque<Callback>& pending = lanes_[lane];
    if (has_stopped_ || pending.empty()) {
      return false;
    }
    const Callback next = std::move(pending.front());
    pending.pop_front();
    next();
    turn();
    return true;
  }

  /// Unlike the real one, it returns when nothing is due.
  void run() override {
    turn();
    while (advance(Lane::files) || advance(Lane::queue)) {
    }
  }

  /// Does all that is due now, and then all that comes due within `time`.
  void pass(Millis time) {
    const Millis end = clock_.uptime() + time;
    for (run(); !has_stopped_ && !due_.empty() && due_.begin()->first <= end; run()) {
      clock_.advance(due_.begin()->first - clock_.uptime());
    }
    clock_.advance(end - clock_.uptime());
  }

  void signal() { post(on_signal_); }
  void make_readable() { post(on_readable_); }

  [[nodiscard]] const Clock& clock() const override { return clock_; }
  void stop() override { has_stopped_ = true; }
  void post(Callback callback) override { due_.emplace(clock_.uptime(), std::move(callback)); }

  Subscription after(Millis delay, Callback callback) override {
    return subscribe(std::move(callback), due_.emplace(clock_.uptime() + delay, nullptr)->second);
  }

  Subscription when_readable(int /*descriptor*/, Callback callback) override {
    return subscribe(std::move(callback), on_readable_);
  }

  Subscription on_signals(const std::vector<int>& /*signals*/, Callback callback) override {
    return subscribe(std::move(callback), on_signal_);
  }

  /// A std::logic_error is left to fail the test.
  void offload(Lane lane, std::function<Callback()> work,
               std::function<void(const std::string&)> on_error) override {
    std::deque<Callback>& pending = lanes_[lane];
    pending.emplace_back([&pending, work = std::move(work), on_error = std::move(on_error)] {
      try {
        pending.push_back(work());
      } catch (const std::runtime_error& error) {
        pending.emplace_back(
            [on_error, message = std::string(error.what())] { on_error(message); });
      }
    });
  }

 private:
  /// Makes `trigger` call `callback` for as long as the subscription lives.
  static Subscription subscribe(Callback callback, Callback& trigger) {
    const auto held = std::make_shared<Callback>(std::move(callback));
    trigger = [weak = std::weak_ptr(held)] {
      if (const std::shared_ptr<Callback> alive = weak.lock()) {
        (*alive)();
      }
    };
    return held;
  }

  FakeClock& clock_;
  std::multimap<Millis, Callback> due_;
  std::map<Lane, std::deque<Callback>> lanes_;
  Callback on_signal_;
  Callback on_readable_;
  bool has_stopped_ = false;
};

}  // namespace jobq
