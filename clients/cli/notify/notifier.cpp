#include "clients/cli/notify/notifier.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "clients/cli/notify/run_command.hpp"
#include "queue/storage/bell.hpp"
#include "queue/storage/notifier_lock.hpp"

namespace jobq::cli {
namespace {

class Notifier {
 public:
  Notifier(const storage::QueuePaths& queue, store::RuleId rule) : queue_(queue), rule_(rule) {}

  void run() {
    std::optional<storage::BellListener> bell;
    while (const std::optional<Millis> rest = deliver_due()) {
      if (bell) {
        bell->wait(std::min<Millis>(*rest, std::chrono::minutes(1)));
      } else {
        // Only one that has to wait needs it, and that looks once more before it does.
        bell.emplace(storage::notifier_lock(queue_, rule_));
      }
    }
  }

 private:
  /// Removing the rule or the queue removes the lock's file.
  [[nodiscard]] bool is_wanted() const {
    struct stat status{};
    return ::fstat(lock_.descriptor(), &status) == 0 && status.st_nlink > 0 &&
           fs::exists(queue_.database());
  }

  /// Returns the time until the next retry, if there is one. The queue is closed for that time,
  /// which may be hours, so that it can be restored.
  std::optional<Millis> deliver_due() {
    if (!is_wanted()) {
      return std::nullopt;
    }
    store::Store store(queue_);
    std::optional<store::NotifyCommand> command = store::find_notify_command(store, rule_);
    if (!command) {
      return std::nullopt;
    }
    command->environment["JQ_QUEUE"] = queue_.database();
    while (const std::optional<store::Notification> next = next_or_unlock(store)) {
      if (const Millis rest = next->due_at - store.clock().now(); rest > Millis(0)) {
        return rest;
      }
      const auto failure = run_notify_command(*command, *next, [this] { return is_wanted(); });
      if (!is_wanted()) {
        break;
      }
      store::record_delivery(store, *next, failure);
    }
    return std::nullopt;
  }

  std::optional<store::Notification> next_or_unlock(store::Store& store) const {
    do {
      if (std::optional<store::Notification> next = store::next_notification(store, rule_)) {
        return next;
      }
      // Whoever ended a task since that look has found the lock held, and relies on this process.
      ::flock(lock_.descriptor(), LOCK_UN);
    } while (store::next_notification(store, rule_) && lock_.try_lock(LOCK_EX));
    return std::nullopt;
  }

  const storage::QueuePaths& queue_;
  store::RuleId rule_;
  File lock_{storage::notifier_lock_descriptor};
};

}  // namespace

int run_notifier(const storage::QueuePaths& queue, store::RuleId rule) {
  if (::fork() == 0) {
    Notifier(queue, rule).run();
  }
  return 0;
}

}  // namespace jobq::cli
