#include "workers/mirror/run_file_transfer.hpp"

#include <system_error>
#include <utility>

#include "base/errors.hpp"
#include "base/quiet_thread.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis log_interval = 100ms;
constexpr Millis longest_retry_pause = 5s;

/// False if it was stopped.
bool rest(Millis time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

RunFileTransfer::RunFileTransfer(EventLoop& loop, Mirror& mirror, const protocol::Start& start,
                                 Callbacks callbacks)
    : loop_(loop),
      callbacks_(std::move(callbacks)),
      files_(mirror, start, [this](const std::string& text) { tell(text); }),
      thread_(quiet_thread([this](const std::stop_token& closing) { work(closing); })) {}

RunFileTransfer::~RunFileTransfer() {
  abandon();
}

void RunFileTransfer::abandon() {
  fetching_.request_stop();
  delivering_.request_stop();
}

void RunFileTransfer::deliver(Collector::Batch batch) {
  const std::scoped_lock lock(mutex_);
  batches_.push_back(std::move(batch));
  has_batch_.notify_one();
}

void RunFileTransfer::work(const std::stop_token& closing) {
  loop_.post([this, exit = fetch()] { callbacks_.fetched(exit); });
  std::jthread follower([this](const std::stop_token& stop) { follow_log(stop); });
  for (bool has_ended = false; !has_ended;) {
    std::unique_lock lock(mutex_);
    if (!has_batch_.wait(lock, closing, [this] { return !batches_.empty(); })) {
      return;
    }
    Collector::Batch batch = std::move(batches_.front());
    batches_.pop_front();
    lock.unlock();

    has_ended = batch.end.has_value();
    if (has_ended) {
      follower = {};
    }
    const std::stop_token stop = delivering_.get_token();
    if (!persist(stop, [&] { files_.deliver(batch, stop); })) {
      keep(batch);
    }
    // A copy of the callback, as this may be destroyed once the end is known.
    loop_.post([delivered = callbacks_.delivered, batch = std::move(batch)]() mutable {
      delivered(std::move(batch));
    });
  }
}

void RunFileTransfer::keep(Collector::Batch& batch) {
  try {
    files_.keep(batch);
  } catch (const std::exception& error) {
    // The attempt stays unsettled, so the sweep tries again before it removes anything.
    tell(std::string("cannot set its files aside: ") + error.what());
  }
}

std::optional<Exit> RunFileTransfer::fetch() {
  std::optional<Exit> exit;
  const std::stop_token stop = fetching_.get_token();
  const bool is_settled = persist(stop, [&] {
    try {
      files_.fetch(stop);
    } catch (const UserError& error) {
      exit = {.intervention = Outcome::failed, .detail = error.what()};
    } catch (const std::system_error& error) {
      exit = {.intervention = Outcome::lost, .detail = error.what()};
    }
  });
  return is_settled ? exit : Exit{.intervention = Outcome::stopped};
}

bool RunFileTransfer::persist(const std::stop_token& stop, const std::function<void()>& step) {
  for (Millis pause{0}; rest(pause, stop);) {
    try {
      is_held_up_ = false;
      step();
      return true;
    } catch (const protocol::PipeError&) {
      pause = log_interval;  // The worker itself says that it is cut off.
    } catch (const std::exception& error) {
      pause = std::clamp(2 * pause, log_interval, longest_retry_pause);
      if (pause == longest_retry_pause) {
        tell(std::string("its files are held up: ") + error.what());
        is_held_up_ = true;
        if (is_impatient_) {
          abandon();
        }
      }
    }
  }
  return false;
}

void RunFileTransfer::follow_log(const std::stop_token& stop) {
  for (Millis pause = log_interval; rest(pause, stop);) {
    try {
      pause = files_.log().send_more() ? 10ms : log_interval;
    } catch (const std::exception&) {
      pause = 5 * log_interval;
    }
  }
}

void RunFileTransfer::tell(const std::string& text) {
  if (std::exchange(last_told_, text) != text) {
    loop_.post([this, text] { callbacks_.tell(text); });
  }
}

}  // namespace jobq::workers
