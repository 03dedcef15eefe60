#include "clients/cli/read_ahead.hpp"

#include <array>
#include <atomic>
#include <exception>
#include <semaphore>
#include <span>
#include <utility>
#include <vector>

#include "base/quiet_thread.hpp"

namespace jobq::cli {
namespace {

/// Goes back and forth between the threads. Its tasks are assigned over, which reuses their memory.
struct Buffer {
  std::vector<std::pair<TaskSpec, std::size_t>> tasks;
  std::size_t count = 0;
  bool is_last = false;
  std::binary_semaphore is_free{1};
  std::binary_semaphore is_full{0};
};

class BufferRing {
 public:
  void fill(const store::TaskSource& source) {
    buffers_.front().is_free.acquire();
    try {
      source([this](const TaskSpec& spec, std::size_t line) { put(spec, line); });
    } catch (...) {
      failure_ = std::current_exception();
    }
    buffer(filled_).is_last = true;
    buffer(filled_).is_full.release();
  }

  void drain(const store::TaskSink& sink) {
    std::exception_ptr refusal;
    bool is_last = false;
    // After a refusal the buffers still go round, until the other thread has heard of it.
    for (std::size_t turn = 0; !is_last; ++turn) {
      Buffer& full = buffer(turn);
      full.is_full.acquire();
      try {
        for (const auto& [spec, line] : std::span(full.tasks).first(refusal ? 0 : full.count)) {
          sink(spec, line);
        }
      } catch (...) {
        refusal = std::current_exception();
        is_abandoned_ = true;
      }
      is_last = full.is_last;
      full.count = 0;
      full.is_free.release();
    }
    if (refusal || failure_) {
      std::rethrow_exception(refusal ? refusal : failure_);
    }
  }

 private:
  struct Abandoned : std::exception {};

  Buffer& buffer(std::size_t turn) { return buffers_.at(turn % buffers_.size()); }

  void put(const TaskSpec& spec, std::size_t line) {
    constexpr std::size_t most_tasks = 128;
    if (is_abandoned_) {
      throw Abandoned();
    }
    Buffer& open = buffer(filled_);
    open.tasks.resize(most_tasks);
    open.tasks[open.count].first = spec;
    open.tasks[open.count].second = line;
    if (++open.count == most_tasks) {
      open.is_full.release();
      buffer(++filled_).is_free.acquire();
    }
  }

  std::array<Buffer, 3> buffers_;
  std::size_t filled_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace

store::TaskSource read_ahead(store::TaskSource source) {
  return [source = std::move(source)](const store::TaskSink& sink) {
    BufferRing ring;
    const std::jthread filler = quiet_thread([&] { ring.fill(source); });
    ring.drain(sink);
  };
}

}  // namespace jobq::cli
