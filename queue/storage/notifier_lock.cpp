#include "queue/storage/notifier_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <format>
#include <tuple>

#include "base/installation.hpp"
#include "base/subprocess.hpp"
#include "queue/storage/bell.hpp"

namespace jobq::storage {

fs::path notifier_lock(const QueuePaths& queue, std::int64_t rule) {
  return queue.local() / std::format("notify-{}.lock", rule);
}

void wake_notifier(const QueuePaths& queue, std::int64_t rule) noexcept {
  try {
    const File lock = File::open(notifier_lock(queue, rule), O_RDONLY | O_CREAT, 0600);
    if (!lock.try_lock(LOCK_EX)) {
      ring_bell(notifier_lock(queue, rule));
      return;
    }
    const File nothing = File::open("/dev/null", O_RDWR);
    const int null = nothing.descriptor();
    // This process may belong to a task, whose secrets must not live on in the notifier.
    Environment environment = current_environment();
    std::erase_if(environment, [](const auto& entry) { return entry.first != "LD_LIBRARY_PATH"; });
    const Subprocess starter({bin_folder() / "jobq", "--queue", queue.database(),
                              std::string(notifier_word), std::to_string(rule)},
                             {.descriptors = {null, null, null, lock.descriptor()},
                              .closes_others = true,
                              .environment = environment,
                              .isolation = Subprocess::Isolation::own_session});
    // It forks and exits at once, which leaves no child for this process to reap later.
    std::ignore = starter.wait(std::chrono::seconds(1));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next commit tries again.
  }
}

}  // namespace jobq::storage
