#include "queue/store/notify/rules.hpp"

#include <format>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/storage/bell.hpp"
#include "queue/storage/notifier_lock.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {
namespace {

std::int64_t count_undelivered(Database& db, RuleId rule) {
  const std::optional<std::int64_t> count = db.integer(R"sql(
      SELECT (SELECT count(*) FROM jq_notification WHERE rule = :id)
      FROM jq_notify_rule WHERE id = :id)sql",
                                                       {{":id", rule}});
  if (!count) {
    throw UsageError(std::format("there is no rule {}; 'jq notify list' shows the rules", rule));
  }
  return *count;
}

}  // namespace

RuleId add_notify_rule(Store& store, const NotifyRule& rule) {
  std::vector<std::string> states;
  states.reserve(rule.states.size());
  for (const TaskState state : rule.states) {
    states.emplace_back(name_of(state));
  }
  const NotifyCommand& command = rule.command;
  Writer writer(store);
  writer.db.run(R"sql(
      INSERT INTO jq_notify_rule (
        states, group_name, children, command, cwd, environment, umask, timeout_ms)
      VALUES (:states, :group, :children, :command, :cwd, :environment, :umask, :timeout))sql",
                {{":states", join(states, ",")},
                 {":group", null_if_empty(rule.group)},
                 {":children", rule.includes_children},
                 {":command", to_column(command.words)},
                 {":cwd", command.cwd.native()},
                 {":environment", Blob{pack_environment(command.environment)}},
                 {":umask", command.umask},
                 {":timeout", command.timeout}});
  const RuleId id = writer.db.last_id();
  writer.note("notify-added", std::format("rule {}: added, on {}", id, join(states, ", ")),
              std::nullopt);
  writer.commit();
  return id;
}

std::int64_t remove_notify_rule(Store& store, RuleId rule) {
  Writer writer(store);
  const std::int64_t undelivered = count_undelivered(writer.db, rule);
  writer.db.run("DELETE FROM jq_notify_rule WHERE id = :id", {{":id", rule}});
  writer.note("notify-removed", std::format("rule {}: removed", rule), std::nullopt);
  writer.commit();
  const fs::path lock = storage::notifier_lock(store.paths(), rule);
  storage::ring_bell(lock);
  remove_tree(lock);
  return undelivered;
}

std::int64_t resume_notify_rule(Store& store, RuleId rule) {
  Writer writer(store);
  const std::int64_t undelivered = count_undelivered(writer.db, rule);
  writer.db.run("UPDATE jq_notify_rule SET paused = 0 WHERE id = :id", {{":id", rule}});
  writer.db.run("UPDATE jq_notification SET due_at_ms = 0, tries = 0 WHERE rule = :id",
                {{":id", rule}});
  writer.commit();
  return undelivered;
}

std::vector<ViewRow> read_notify_rules(Store& store) {
  return read_rows(store.database().query(R"sql(
      SELECT r.id, states, group_name, children, command, cwd,
        timeout_ms / 1000.0 AS timeout_seconds, paused, delivered,
        (SELECT count(due_at_ms) FROM jq_notification WHERE rule = r.id) AS waiting,
        (SELECT count(*) FROM jq_notification WHERE rule = r.id AND due_at_ms IS NULL) AS given_up,
        (SELECT strftime('%Y-%m-%dT%H:%M:%fZ', min(ended_at_ms) / 1000.0, 'unixepoch')
         FROM jq_notification WHERE rule = r.id AND due_at_ms IS NOT NULL) AS waiting_since,
        failed.task AS failed_task, failed.error, failed.stderr
      FROM jq_notify_rule AS r LEFT JOIN jq_notification AS failed ON failed.id = (
        SELECT max(id) FROM jq_notification WHERE rule = r.id AND error IS NOT NULL)
      ORDER BY r.id)sql"));
}

std::optional<NotifyCommand> find_notify_command(Store& store, RuleId rule) {
  Rows row = store.database().query("SELECT * FROM jq_notify_rule WHERE id = :id AND NOT paused",
                                    {{":id", rule}});
  if (!row.next()) {
    return std::nullopt;
  }
  return NotifyCommand{.words = from_column<std::vector<std::string>>(row.text("command")),
                       .cwd = row.text("cwd"),
                       .environment = unpack_environment(row.text("environment")),
                       .umask = static_cast<mode_t>(row.small("umask")),
                       .timeout = row.duration("timeout_ms")};
}

}  // namespace jobq::store
