#include "workers/link/notifications.hpp"

#include <thread>

#include "queue/store/notify/notifications.hpp"

namespace jobq::workers {

void await_notifications(const storage::QueuePaths& queue, Millis limit) {
  if (!fs::exists(queue.database())) {
    return;  // Opening it would make a new one.
  }
  store::Store store(queue);
  const Clock& clock = store.clock();
  const Millis deadline = clock.uptime() + limit;
  while (clock.uptime() < deadline &&
         !store::rules_to_deliver(store.database(), clock.now()).empty()) {
    std::this_thread::sleep_for(Millis(50));
  }
}

}  // namespace jobq::workers
