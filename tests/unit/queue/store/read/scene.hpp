#pragma once

#include <utility>
#include <vector>

#include "base/processes.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {

/// A real queue, brought into the state to be read by workers that exist only as exchanges.
class Scene : public QueueTest {
 protected:
  /// Adds `count` tasks like `spec`, and returns the id of the first.
  TaskId add_many(std::size_t count, const TaskSpec& spec = {}) {
    return add_all(std::vector(count, spec)).at(0);
  }

  WorkerId join(Capacity capacity = {}, const ProcessIdentity& process = own_identity()) {
    return exchange.join({.name = "box", .process = process, .capacity = std::move(capacity)});
  }

  /// Has a worker report and take what it can.
  void call(protocol::Request request) {
    request.sequence = ++sequence;
    exchange.exchange(request);
  }

  /// Ends the first attempt of `task`.
  void finish(WorkerId worker, TaskId task, protocol::RunEnd end,
              std::vector<protocol::TaskEvent> events = {}) {
    call({.worker = worker,
          .runs = {{.id = {.task = task, .attempt = 1},
                    .events = std::move(events),
                    .end = std::move(end)}}});
  }

  std::int64_t sequence = 0;
  Exchange exchange{store};
};

}  // namespace jobq::store
