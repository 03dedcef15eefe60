#include "queue/store/notify/notifications.hpp"

#include <format>

#include "base/text.hpp"

namespace jobq::store {
namespace {

constexpr int most_delivery_tries = 9;

/// 2 s, 8 s, 32 s, and so on up to 9 h.
Millis delay_after_failed_delivery(std::int64_t tries) {
  return std::chrono::seconds(std::int64_t{1} << (2 * tries - 1));
}

void record_failed_delivery(Writer& writer, const Notification& notification,
                            const DeliveryFailure& failure) {
  const std::optional<std::int64_t> tries =
      writer.db.integer("SELECT tries + 1 FROM jq_notification WHERE id = :id AND rule = :rule",
                        {{":id", notification.id}, {":rule", notification.rule}});
  if (!tries) {
    return;
  }
  const bool gives_up = *tries >= most_delivery_tries;
  writer.db.run(
      R"sql(
      UPDATE jq_notification SET tries = :tries, due_at_ms = :due, error = :error, stderr = :stderr
      WHERE id = :id)sql",
      {{":tries", *tries},
       {":due",
        gives_up ? std::nullopt : SqlValue(writer.now() + delay_after_failed_delivery(*tries))},
       {":error", failure.error},
       {":stderr", null_if_empty(failure.stderr_tail)},
       {":id", notification.id}});
  if (*tries == 1 || gives_up) {
    writer.note(
        "notify-failed",
        std::format(
            "rule {}: {}; {}", notification.rule, failure.error,
            gives_up ? std::format("given up after {} tries", *tries) : "it will be tried again"),
        // The task may have been pruned.
        writer.db.integer("SELECT id FROM jq_task WHERE id = :id", {{":id", notification.task}}));
  }
}

}  // namespace

void announce_end(Writer& writer, TaskId task, TaskState state, std::string_view error) {
  // A cancel has had its event since it was asked for, with the reason.
  if (state != TaskState::cancelled) {
    writer.note(name_of(state), first_line(error), task);
  }
  const std::vector<RuleId> rules = writer.db.integers(R"sql(
      SELECT r.id FROM jq_notify_rule AS r CROSS JOIN jq_task AS t
      WHERE t.id = :id AND instr(r.states, t.state)
        AND (r.group_name IS NULL OR r.group_name = t.group_name)
        AND (r.children OR NOT EXISTS (
          SELECT 1 FROM jq_task AS parent
          WHERE parent.id = t.parent
            AND (r.group_name IS NULL OR r.group_name = parent.group_name))))sql",
                                                       {{":id", task}});
  if (rules.empty()) {
    return;
  }
  // A copy, since the task may be retried or pruned before the command runs.
  const std::string row =
      read_rows(writer.db.query("SELECT * FROM tasks WHERE id = :id", {{":id", task}}))
          .at(0)
          .json.dump();
  for (const RuleId rule : rules) {
    writer.db.run(
        R"sql(
        INSERT INTO jq_notification (rule, task, state, ended_at_ms, task_row)
        VALUES (:rule, :task, :state, :now, :row))sql",
        {{":rule", rule},
         {":task", task},
         {":state", state},
         {":now", writer.now()},
         {":row", row}});
  }
}

std::vector<RuleId> rules_to_deliver(Database& db, Instant now) {
  return db.integers(R"sql(
      SELECT id FROM jq_notify_rule AS r WHERE NOT paused AND EXISTS (
        SELECT 1 FROM jq_notification WHERE rule = r.id AND due_at_ms <= :now))sql",
                     {{":now", now}});
}

std::optional<Notification> next_notification(Store& store, RuleId rule) {
  Rows row = store.database().query(R"sql(
      SELECT id, task, state, task_row, due_at_ms FROM jq_notification
      WHERE rule = :rule AND due_at_ms IS NOT NULL ORDER BY due_at_ms, id LIMIT 1)sql",
                                    {{":rule", rule}});
  if (!row.next()) {
    return std::nullopt;
  }
  return Notification{.id = row.integer("id"),
                      .rule = rule,
                      .task = row.integer("task"),
                      .state = row.text("state"),
                      .row = row.text("task_row"),
                      .due_at = row.time("due_at_ms")};
}

void record_delivery(Store& store, const Notification& notification,
                     const std::optional<DeliveryFailure>& failure) {
  Writer writer(store);
  if (failure) {
    record_failed_delivery(writer, notification, *failure);
  } else {
    // If the rule has been removed, the id may be another rule's by now.
    writer.db.run("DELETE FROM jq_notification WHERE id = :id AND rule = :rule",
                  {{":id", notification.id}, {":rule", notification.rule}});
    writer.db.run("UPDATE jq_notify_rule SET delivered = delivered + 1 WHERE id = :rule",
                  {{":rule", notification.rule}});
  }
  writer.commit();
}

}  // namespace jobq::store
