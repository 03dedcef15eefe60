// jq-keeper runs a worker's tasks, one after another. It is a process of its own so that someone is
// left to kill a task's descendants, or to record its exit, when the worker dies.

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <exception>
#include <system_error>

#include "workers/keeper/supervision.hpp"

namespace jobq::workers {
namespace {

/// Nullopt when the worker has gone, or the system is stopping us.
std::optional<RunOrder> await_order(KeeperChannel& worker, const Children& children,
                                    WarmProcesses& warm) {
  while (!children.take_signals()) {
    // A stop that crossed with the end of its task is passed over.
    while (std::optional<KeeperMessage> message = worker.receive()) {
      if (auto* order = std::get_if<RunOrder>(&*message)) {
        return std::move(*order);
      }
    }
    if (worker.is_closed()) {
      break;
    }
    std::array<pollfd, 2> watched{{{.fd = worker.descriptor(), .events = POLLIN},
                                   {.fd = children.descriptor(), .events = POLLIN}}};
    ::poll(watched.data(), watched.size(), warm.rest());
    if (watched[0].revents == 0) {
      Children::reap(0);  // A warm process may have gone.
    }
  }
  return std::nullopt;
}

/// Not synced: it guards against the worker's death. If the host dies too, the task runs again.
void record(const RunOrder& order, const Exit& exit) {
  if (order.exit_record.empty()) {
    return;
  }
  if (exit.is_plain && ::link(order.plain_exit_record.c_str(), order.exit_record.c_str()) == 0) {
    return;
  }
  try {
    write_file(order.exit_record, encode(exit));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the worker is told anyway.
  }
}

void keep() {
  File spool_lock(keeper_spool_lock);
  ::fcntl(spool_lock.descriptor(), F_SETFD, FD_CLOEXEC);
  KeeperChannel worker((File(keeper_socket)));
  const Children children;
  WarmProcesses warm;

  while (const std::optional<RunOrder> order = await_order(worker, children, warm)) {
    std::optional<Supervision> supervision(std::in_place, *order, worker, children, warm);
    const std::optional<Exit> exit = supervision->run();
    const bool is_stuck = supervision->is_stuck();
    if (!is_stuck) {
      supervision.reset();  // Unlocks the GPUs before the worker can hand them out again.
    }
    if (exit) {
      record(*order, *exit);
      worker.send(*exit);
    }
    // An idle keeper must not pin the task's folder, which someone may want to unmount.
    fs::current_path("/");
    if (is_stuck) {
      spool_lock = File();
      supervision->outwait_survivors();
      return;
    }
  }
}

}  // namespace
}  // namespace jobq::workers

int main() {
  if (::fcntl(jobq::workers::keeper_spool_lock, F_GETFD) < 0) {
    std::fputs("jq-keeper is started by jq-worker; see 'jq-worker --help'\n", stderr);
    return 2;
  }
  try {
    jobq::workers::keep();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "jq-keeper: error: %s\n", error.what());
    return 1;
  }
}
