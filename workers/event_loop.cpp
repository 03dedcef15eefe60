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

namespace jobq {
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

}  // namespace

struct EventLoop::Asio {
  asio::io_context main{1};
  asio::thread_pool queue{1};
  asio::thread_pool files{4};
};

EventLoop::EventLoop() {
  // Only the queue's thread takes Ctrl-Z, since it can put that off during a transaction.
  mask_suspend(SIG_BLOCK);
  asio_ = std::make_unique<Asio>();
  asio::post(asio_->queue, [] { mask_suspend(SIG_UNBLOCK); });
}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  std::exception_ptr failure;
  try {
    const auto until_stopped = asio::make_work_guard(asio_->main);
    asio_->main.run();
  } catch (...) {
    failure = std::current_exception();
  }
  for (asio::thread_pool* lane : {&asio_->queue, &asio_->files}) {
    lane->stop();
    lane->join();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void EventLoop::stop() {
  asio_->main.stop();
}

void EventLoop::post(Callback callback) {
  asio::post(asio_->main, std::move(callback));
}

EventLoop::Subscription EventLoop::after(Millis delay, Callback callback) {
  auto watch = std::make_shared<Watch<asio::steady_timer>>(asio::steady_timer(asio_->main, delay),
                                                           std::move(callback));
  watch->source.async_wait([weak = std::weak_ptr(watch)](boost::system::error_code error) {
    if (const auto alive = weak.lock(); alive && !error) {
      alive->callback();
    }
  });
  return watch;
}

EventLoop::Subscription EventLoop::when_readable(int descriptor, Callback callback) {
  using Descriptor = asio::posix::stream_descriptor;
  const std::shared_ptr<Watch<Descriptor>> watch(
      new Watch<Descriptor>{Descriptor(asio_->main, descriptor), std::move(callback)},
      [](Watch<Descriptor>* done) {
        done->source.release();
        delete done;
      });
  wait_readable(watch);
  return watch;
}

EventLoop::Subscription EventLoop::on_signals(const std::vector<int>& signals, Callback callback) {
  const std::shared_ptr<Watch<asio::signal_set>> watch(
      new Watch<asio::signal_set>{asio::signal_set(asio_->main), std::move(callback)});
  for (const int signal : signals) {
    watch->source.add(signal, asio::signal_set::flags::restart);
  }
  wait_signal(watch);
  return watch;
}

void EventLoop::offload(Lane lane, std::function<Callback()> work,
                        std::function<void(const std::string&)> on_error) {
  asio::post(lane == Lane::queue ? asio_->queue : asio_->files,
             [this, work = std::move(work), on_error = std::move(on_error)] {
               try {
                 post(work());
               } catch (const std::exception& error) {
                 post([on_error, message = std::string(error.what())] { on_error(message); });
               }
             });
}

}  // namespace jobq
