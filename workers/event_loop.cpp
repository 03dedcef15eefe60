#include "workers/event_loop.hpp"

#include <csignal>
#include <exception>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

namespace jobq::workers {
namespace {

namespace asio = boost::asio;

/// Something to wait for, and what to do then. Pending waits hold it only weakly.
template <typename Source>
struct Watch {
  Source source;
  EventLoop::Callback callback;
};

void wait_readable(const std::shared_ptr<Watch<asio::posix::stream_descriptor>>& watch) {
  watch->source.async_wait(asio::posix::stream_descriptor::wait_read,
                           [weak = std::weak_ptr(watch)](boost::system::error_code error) {
                             if (const auto alive = weak.lock(); alive && !error) {
                               wait_readable(alive);
                               alive->callback();
                             }
                           });
}

void wait_signal(const std::shared_ptr<Watch<asio::signal_set>>& watch) {
  watch->source.async_wait([weak = std::weak_ptr(watch)](boost::system::error_code error, int) {
    if (const auto alive = weak.lock(); alive && !error) {
      wait_signal(alive);
      alive->callback();
    }
  });
}

void mask_suspend(int how) {
  sigset_t suspend{};
  sigemptyset(&suspend);
  sigaddset(&suspend, SIGTSTP);
  pthread_sigmask(how, &suspend, nullptr);
}

class AsioLoop final : public EventLoop {
 public:
  AsioLoop() {
    asio::post(queue_, [] { mask_suspend(SIG_UNBLOCK); });
  }

  [[nodiscard]] const Clock& clock() const override { return system_clock(); }

  void run() override {
    std::exception_ptr failure;
    try {
      const auto until_stopped = asio::make_work_guard(main_);
      main_.run();
    } catch (...) {
      failure = std::current_exception();
    }
    for (asio::thread_pool* lane : {&queue_, &files_}) {
      lane->stop();
      lane->join();
    }
    if (failure) {
      std::rethrow_exception(failure);
    }
  }

  void stop() override { main_.stop(); }

  void post(Callback callback) override { asio::post(main_, std::move(callback)); }

  Subscription after(Millis delay, Callback callback) override {
    auto watch = std::make_shared<Watch<asio::steady_timer>>(asio::steady_timer(main_, delay),
                                                             std::move(callback));
    watch->source.async_wait([weak = std::weak_ptr(watch)](boost::system::error_code error) {
      if (const auto alive = weak.lock(); alive && !error) {
        alive->callback();
      }
    });
    return watch;
  }

  Subscription when_readable(int descriptor, Callback callback) override {
    using Descriptor = asio::posix::stream_descriptor;
    const std::shared_ptr<Watch<Descriptor>> watch(
        new Watch<Descriptor>{Descriptor(main_, descriptor), std::move(callback)},
        [](Watch<Descriptor>* done) {
          done->source.release();
          delete done;
        });
    wait_readable(watch);
    return watch;
  }

  Subscription on_signals(const std::vector<int>& signals, Callback callback) override {
    const std::shared_ptr<Watch<asio::signal_set>> watch(
        new Watch<asio::signal_set>{asio::signal_set(main_), std::move(callback)});
    for (const int signal : signals) {
      watch->source.add(signal, asio::signal_set::flags::restart);
    }
    wait_signal(watch);
    return watch;
  }

  void offload(Lane lane, std::function<Callback()> work,
               std::function<void(const std::string&)> on_error) override {
    asio::post(lane == Lane::queue ? queue_ : files_,
               [this, work = std::move(work), on_error = std::move(on_error)] {
                 try {
                   post(work());
                 } catch (const std::exception& error) {
                   post([on_error, message = std::string(error.what())] { on_error(message); });
                 }
               });
  }

 private:
  asio::io_context main_{1};
  asio::thread_pool queue_{1};
  asio::thread_pool files_{4};
};

}  // namespace

std::unique_ptr<EventLoop> make_event_loop() {
  // Only the queue's thread takes Ctrl-Z, since it can put that off during a transaction.
  mask_suspend(SIG_BLOCK);
  return std::make_unique<AsioLoop>();
}

}  // namespace jobq::workers
