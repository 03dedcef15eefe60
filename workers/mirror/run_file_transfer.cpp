#include "workers/mirror/run_file_transfer.hpp"

#include <system_error>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/quiet_thread.hpp"
#include "queue/storage/disk_usage.hpp"
#include "workers/run/staged_checkpoint.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis log_interval = 100ms;
constexpr Millis backlog_interval = 100ms;
/// The mirror removes a delivered checkpoint only once the queue has recorded a later one.
constexpr Millis time_to_be_swept = 1min;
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
      storage_(mirror.storage()),
      run_(start.id),
      files_(mirror, start, [this](const std::string& text) { tell(text); }),
      backlog_(start.retention),
      thread_(quiet_thread([this](const std::stop_token& closing) { work(closing); })) {}

RunFileTransfer::~RunFileTransfer() {
  abandon();
}

void RunFileTransfer::abandon() {
  fetching_.request_stop();
  delivering_.request_stop();
}

void RunFileTransfer::take_files_from(Collector::Batch& batch) {
  for (const protocol::TaskEvent& event : batch.events) {
    backlog_.note(event, run_.rank);
  }
  std::erase_if(batch.events, [&](const protocol::TaskEvent& event) {
    const bool has_files = std::holds_alternative<protocol::CheckpointEvent>(event.what);
    if (has_files) {
      deliver({.events = {event}});
    }
    return has_files;
  });
  if (batch.end) {
    deliver({.end = std::exchange(batch.end, std::nullopt)});
  }
}

void RunFileTransfer::deliver(Collector::Batch batch) {
  const std::scoped_lock lock(mutex_);
  batches_.push_back(std::move(batch));
  has_batch_.notify_one();
}

void RunFileTransfer::work(const std::stop_token& closing) {
  loop_.post([this, exit = fetch()] { callbacks_.fetched(exit); });
  std::jthread follower([this](const std::stop_token& stop) { follow_log(stop); });
  std::jthread watcher([this](const std::stop_token& stop) { watch_backlog(stop); });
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
      watcher = {};
    }
    send(batch);
    // A copy of the callback, as this may be destroyed once the end is known.
    loop_.post([delivered = callbacks_.delivered, batch = std::move(batch)]() mutable {
      delivered(std::move(batch));
    });
  }
}

void RunFileTransfer::send(Collector::Batch& batch) {
  const std::int64_t offset = batch.end ? 0 : batch.events.front().offset;
  const std::stop_token stop = delivering_.get_token();
  if (!batch.end && !backlog_.begin_sending(offset)) {
    std::get<protocol::CheckpointEvent>(batch.events.front().what).path.clear();
    return;
  }
  if (!persist(stop, [&] { files_.deliver(batch, stop); })) {
    keep(batch);
  } else if (!batch.events.empty()) {
    const std::scoped_lock lock(mutex_);
    last_sent_ = {std::get<protocol::CheckpointEvent>(batch.events.front().what).path,
                  loop_.clock().uptime()};
  }
  backlog_.forget(offset);
}

void RunFileTransfer::watch_backlog(const std::stop_token& stop) {
  bool was_congested = false;
  for (Millis pause = backlog_interval; rest(pause, stop);) {
    try {
      for (const std::string& path : backlog_.take_surplus()) {
        skip_checkpoint(storage_.resolve(path));
      }
      const Millis began = loop_.clock().uptime();
      if (is_congested() != was_congested) {
        was_congested = !was_congested;
        loop_.post([this, was_congested] { callbacks_.congested(was_congested); });
      }
      pause = std::max(backlog_interval, 10 * (loop_.clock().uptime() - began));
    } catch (const std::system_error& error) {
      spdlog::debug("task {}: cannot measure its checkpoints: {}", run_.task, error.what());
    }
  }
}

// What is about to leave the disk may take half the room, so that a save that has begun still fits.
bool RunFileTransfer::is_congested() {
  std::unique_lock lock(mutex_);
  const auto [last_sent, sent_at] = last_sent_;
  lock.unlock();
  storage::DiskUsage usage(storage::DiskUsage::Link::first);
  if (backlog_.is_empty()) {
    if (last_sent.empty() || loop_.clock().uptime() - sent_at > time_to_be_swept) {
      return false;
    }
    usage.add(storage_.resolve(storage::Storage::staging(run_)));
  }
  if (!last_sent.empty()) {
    usage.add(storage_.resolve(last_sent));  // It stays, for a retry on this host.
  }
  const std::int64_t leaving =
      usage.add(storage_.resolve(storage::Storage::checkpoints(run_.task)));
  const DiskSpace space = disk_space(storage_.folder());
  return leaving > std::max(space.free - space.floor, space.floor);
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
