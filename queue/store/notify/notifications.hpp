#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "queue/store/notify/rules.hpp"
#include "queue/store/writer.hpp"

// A notification is one end of a task that one rule has yet to deliver. It is written with the end,
// and removed only once the rule's command has succeeded.

namespace jobq::store {

/// For a task that has just ended: adds its event, and a notification for each rule that matches.
void announce_end(Writer& writer, TaskId task, TaskState state, std::string_view error);

/// Those that are not paused, and have a notification that is due.
std::vector<RuleId> rules_to_deliver(Database& db, Instant now);

struct Notification {
  std::int64_t id = 0;
  RuleId rule = 0;
  TaskId task = 0;
  std::string state;
  /// Of the view `tasks` as the task ended, in JSON.
  std::string row;
  Instant due_at;
};

/// The one that is due first. Those that have not been tried come before all retries, in order.
std::optional<Notification> next_notification(Store& store, RuleId rule);

struct DeliveryFailure {
  /// In jobq's own words.
  std::string error;
  /// The end of what the command printed. It may hold a secret, so it goes into no event.
  std::string stderr_tail;
};

/// A failure is tried again after a growing delay, and given up after about half a day.
void record_delivery(Store& store, const Notification& notification,
                     const std::optional<DeliveryFailure>& failure);

}  // namespace jobq::store
