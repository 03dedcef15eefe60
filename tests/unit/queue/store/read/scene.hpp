#pragma once

#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "queue/files/processes.hpp"
#include "queue/store/batch.hpp"
#include "queue/store/control.hpp"
#include "queue/store/exchange.hpp"

namespace jobq {

/// A real queue, brought into the state to be read by workers that exist only as exchanges.
class Scene : public testing::Test, public Clock {
 public:
  ~Scene() override { remove_tree(folder); }

  [[nodiscard]] Instant now() const override { return Instant(std::chrono::years(56) + elapsed); }
  [[nodiscard]] Millis uptime() const override { return elapsed; }

  /// Adds `count` tasks like `spec`, and returns the id of the first.
  TaskId add(TaskSpec spec = {}, int count = 1) {
    spec.program.command = {"true"};
    return enqueue(store, {.cwd = "/"},
                   [&](const TaskSink& sink) {
                     for (int index = 0; index < count; ++index) {
                       sink(spec, 0);
                     }
                   })
        .at(0);
  }

  WorkerId join(Capacity capacity = {}, const ProcessIdentity& process = own_identity()) {
    return exchange.join({.name = "box", .process = process, .capacity = std::move(capacity)});
  }

  /// Has a worker report and take what it can.
  void call(Request request) {
    request.sequence = ++sequence;
    exchange.exchange(request);
  }

  /// Ends the first attempt of `task`.
  void finish(WorkerId worker, TaskId task, RunEnd end, std::vector<TaskEvent> events = {}) {
    call({.worker = worker,
          .runs = {{.id = {.task = task, .attempt = 1},
                    .events = std::move(events),
                    .end = std::move(end)}}});
  }

  Millis elapsed{0};
  std::int64_t sequence = 0;
  fs::path folder = fs::temp_directory_path() / ("jobq-test-" + random_name());
  Store store{QueuePaths(folder / "queue.db"), {}, *this};
  Exchange exchange{store};
};

}  // namespace jobq
