#include "queue/store/upkeep/audit.hpp"

#include <array>
#include <charconv>

namespace jobq::store {
namespace {

// Each gives a sentence for every row that is wrong.
constexpr auto recounts = std::to_array<std::string_view>({
    R"sql(
    SELECT printf('%d tasks are counted as %s, but %d are', tasks, state, actual) AS fault
    FROM (SELECT state, tasks, (SELECT count(*) FROM jq_task WHERE state = y.state) AS actual
          FROM jq_tally AS y)
    WHERE tasks <> actual)sql",

    R"sql(
    SELECT printf('task %d counts %d unmet dependencies, but has %d', id, unmet, actual) AS fault
    FROM (SELECT id, unmet,
            (SELECT total(kind <> 'after-failure' AND d.finished_at_ms IS NULL)
                  + (total(kind = 'after-failure') > 0
                     AND total(kind = 'after-failure' AND d.state = 'failed') = 0)
             FROM jq_dependency LEFT JOIN jq_task AS d ON d.id = depends_on
             WHERE task = t.id) AS actual
          FROM jq_task AS t WHERE started_at_ms IS NULL AND finished_at_ms IS NULL)
    WHERE unmet <> actual LIMIT 3)sql",

    R"sql(
    SELECT printf('task %d counts %d unfinished children, but has %d', id, live_children, actual)
      AS fault
    FROM (SELECT id, live_children, wake_steps IS NOT NULL AS is_woken,
            (SELECT count(*) FROM jq_task WHERE parent = t.id AND finished_at_ms IS NULL) AS actual
          FROM jq_task AS t WHERE wake_steps IS NULL OR live_children > 0)
    WHERE live_children <> iif(is_woken, actual > 0, actual) LIMIT 3)sql",

    R"sql(
    SELECT printf('task %d counts %d scored checkpoints, but has %d', id, scored, actual) AS fault
    FROM (SELECT id, scored, (SELECT count(score) FROM jq_checkpoint WHERE task = t.id) AS actual
          FROM jq_task AS t WHERE scored IS NOT NULL)
    WHERE scored <> actual LIMIT 3)sql",

    R"sql(
    SELECT printf('task %d is waiting for nothing', id) AS fault FROM jq_task
    WHERE state = 'waiting' AND unmet = 0 AND live_children = 0 AND not_before_ms IS NULL
    LIMIT 3)sql",

    R"sql(
    SELECT printf('task %d is running on no worker', id) AS fault FROM jq_task AS t
    WHERE state = 'running' AND NOT EXISTS (
      SELECT 1 FROM jq_run WHERE task = t.id AND attempt = t.attempt AND outcome IS NULL)
    LIMIT 3)sql",

    R"sql(
    SELECT printf('task %d is %s, but its attempt %d has not ended', id, state, r.attempt) AS fault
    FROM jq_run AS r JOIN jq_task AS t ON id = task
    WHERE outcome IS NULL AND (state <> 'running' OR r.attempt <> t.attempt) LIMIT 3)sql",

    R"sql(
    SELECT printf('task %d has %d of its %d ranks', task, count(*), ranks) AS fault
    FROM jq_gang JOIN jq_run USING (task, attempt) JOIN jq_class AS c ON c.id = class
    GROUP BY task HAVING count(*) <> ranks LIMIT 3)sql",
});

void collect(Database& database, std::string_view sql, std::vector<std::string>& faults) {
  for (Rows row = database.query(sql); row.next();) {
    faults.push_back(row.text("fault"));
  }
}

}  // namespace

std::vector<std::string> find_damage(Database& database) {
  std::vector<std::string> faults;
  collect(database, R"sql(
      SELECT integrity_check AS fault FROM pragma_integrity_check WHERE fault <> 'ok' LIMIT 3)sql",
          faults);
  if (faults.empty()) {
    collect(database, R"sql(
        SELECT printf('a row of %s refers to a missing row of %s', "table", parent) AS fault
        FROM pragma_foreign_key_check LIMIT 3)sql",
            faults);
  }
  return faults;
}

std::vector<std::string> find_miscounts(Database& database) {
  std::vector<std::string> faults;
  for (const std::string_view recount : recounts) {
    collect(database, recount, faults);
  }
  return faults;
}

std::int64_t count_ready_tasks(Database& database) {
  return database.integer("SELECT tasks FROM jq_tally WHERE state = 'ready'").value_or(0);
}

bool has_wal_reset_fault(std::string_view version) {
  std::array<int, 3> parts{};
  const char* const end = version.data() + version.size();
  const char* next = version.data();
  for (int& part : parts) {
    next = std::from_chars(next, end, part).ptr;
    next += next == end ? 0 : 1;
  }
  const auto [major, minor, patch] = parts;
  const bool has_backport = (minor == 44 && patch >= 6) || (minor == 50 && patch >= 7);
  return parts < std::array{3, 51, 3} && !has_backport;
}

}  // namespace jobq::store
