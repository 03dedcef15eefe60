#include "clients/cli/read_ahead.hpp"

#include <array>
#include <atomic>
#include <exception>
#include <semaphore>
#include <span>
#include <utility>
#include <vector>

#include "base/quiet_thread.hpp"

namespace jobq {
namespace {

/// Goes back and forth between the threads. Its tasks are assigned over, which reuses their memory.
struct Tray {
  std::vector<std::pair<TaskSpec, std::size_t>> tasks;
  std::size_t count = 0;
  bool is_last = false;
  std::binary_semaphore is_free{1};
  std::binary_semaphore is_full{0};
};

class Conveyor {
 public:
  void load(const TaskSource& source) {
    trays_.front().is_free.acquire();
    try {
      source([this](const TaskSpec& spec, std::size_t line) { put(spec, line); });
    } catch (...) {
      failure_ = std::current_exception();
    }
    tray(loaded_).is_last = true;
    tray(loaded_).is_full.release();
  }

  void unload(const TaskSink& sink) {
    std::exception_ptr refusal;
    bool is_last = false;
    // After a refusal the trays still go round, until the other thread has heard of it.
    for (std::size_t turn = 0; !is_last; ++turn) {
      Tray& full = tray(turn);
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

  Tray& tray(std::size_t turn) { return trays_.at(turn % trays_.size()); }

  void put(const TaskSpec& spec, std::size_t line) {
    constexpr std::size_t most_tasks = 128;
    if (is_abandoned_) {
      throw Abandoned();
    }
    Tray& open = tray(loaded_);
    open.tasks.resize(most_tasks);
    open.tasks[open.count].first = spec;
    open.tasks[open.count].second = line;
    if (++open.count == most_tasks) {
      open.is_full.release();
      tray(++loaded_).is_free.acquire();
    }
  }

  std::array<Tray, 3> trays_;
  std::size_t loaded_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace

TaskSource read_ahead(TaskSource source) {
  return [source = std::move(source)](const TaskSink& sink) {
    Conveyor conveyor;
    const std::jthread loader = quiet_thread([&] { conveyor.load(source); });
    conveyor.unload(sink);
  };
}

}  // namespace jobq
