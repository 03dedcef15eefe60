#include "queue/store/runs/data_claims.hpp"

#include <algorithm>
#include <format>
#include <set>
#include <string>

#include "base/errors.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/pools/machines.hpp"
#include "queue/store/runs/gang_claims.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::store {
namespace {

/// The other worker has been rung, so this is only for one that turns out not to come.
constexpr Millis longest_wait_for_holder = std::chrono::seconds(3);

std::ptrdiff_t count_missing(Database& db, const WorkerRecord& worker, const DataSets& data) {
  if (worker.home.empty()) {
    return 0;
  }
  const auto copies = from_column<std::set<std::string>>(
      db.texts("SELECT data_copies FROM jq_worker WHERE id = :id", {{":id", worker.id}}).at(0));
  return std::ranges::count_if(data, [&](const auto& entry) {
    return entry.second.starts_with('/') && !copies.contains(entry.second);
  });
}

/// A path in a job's parameters that this host lacks means one on the worker's own.
bool has_data_to_give(const DataSets& data) {
  return std::ranges::any_of(data, [](const auto& entry) {
    const auto& [key, source] = entry;
    std::error_code missing;
    return is_named_data(key) || source.starts_with(in_upload) ||
           (source.starts_with('/') && fs::exists(source, missing));
  });
}

constexpr std::string_view newer_options =
    "priority, id, data, parameter_data, "
    "coalesce(queue_volumes, attachment, stall_ms) IS NOT NULL AS has_newer_option";

/// Of a row with `newer_options`.
bool needs_newer_worker(const Rows& task) {
  return task.flag("has_newer_option") || has_data_to_give(data_of(task));
}

bool could_start_now(Writer& writer, const WorkerRecord& worker, const Head& head) {
  const TaskId task = head.place.task;
  const int ranks = head.needs.processes();
  return worker.state == WorkerState::live && could_ever_fit(head.needs, worker.capacity) &&
         is_ready(worker, writer.now()) &&
         dedicated_task(writer.db, worker).value_or(task) == task &&
         std::ssize(
             room_of(writer.db, worker, head.place).take_ranks(head.place, head.needs, ranks)) ==
             ranks;
}

bool is_better_elsewhere(Writer& writer, const Head& head, const DataSets& data,
                         const WorkerRecord& worker) {
  Database& db = writer.db;
  const std::ptrdiff_t missing = count_missing(db, worker, data);
  return missing > 0 &&
         std::ranges::any_of(other_workers(db, worker.id), [&](const WorkerRecord& other) {
           return count_missing(db, other, data) < missing && could_start_now(writer, other, head);
         });
}

/// Counted from the first time that it is asked for the task's next attempt.
bool may_still_wait(Writer& writer, TaskId task) {
  writer.wake_workers |= writer.db.run(R"sql(
      UPDATE jq_task SET passed_over_at_ms = :now, passed_over_after = attempt
      WHERE id = :id AND passed_over_after IS NOT attempt)sql",
                                       {{":now", writer.now()}, {":id", task}}) > 0;
  return writer.db.exists(
      "SELECT 1 FROM jq_task WHERE id = :id AND abs(:now - passed_over_at_ms) < :longest",
      {{":id", task}, {":now", writer.now()}, {":longest", longest_wait_for_holder}});
}

}  // namespace

DataVerdict judge_by_data(Writer& writer, const Head& head, const Program& program,
                          const WorkerRecord& worker, const Room& room) {
  const TaskId task = head.place.task;
  DataSets data = data_of(writer.db, task);
  if (!data.empty()) {
    inherit_data(writer.db, task, program, data);
  }
  if (!worker.home.empty() && is_too_old_for(writer.db, worker.id, task)) {
    return DataVerdict::never;
  }
  // A worker without room may keep some for the task.
  const bool leaves = !data.empty() && !head.needs.is_light() && !room.lacks(head.needs) &&
                      is_better_elsewhere(writer, head, data, worker) &&
                      may_still_wait(writer, task);
  return leaves ? DataVerdict::leave : DataVerdict::take;
}

void record_data_copies(Database& db, const WorkerRecord& worker,
                        const std::set<std::string>& copies) {
  if (!worker.home.empty()) {
    db.run("UPDATE jq_worker SET data_copies = :copies WHERE id = :id",
           {{":copies", to_column(copies)}, {":id", worker.id}});
  }
}

void mark_as_outdated(Store& store, WorkerId worker) {
  if (store.database().exists("SELECT 1 FROM jq_worker WHERE id = :id AND NOT is_outdated",
                              {{":id", worker}})) {
    Writer writer(store);
    writer.db.run("UPDATE jq_worker SET is_outdated = 1 WHERE id = :id", {{":id", worker}});
    writer.commit();
  }
}

bool is_too_old_for(Database& db, WorkerId worker, TaskId task) {
  static const std::string sql = std::format(
      "SELECT {} FROM jq_task WHERE id = :task AND (SELECT is_outdated FROM jq_worker WHERE id = "
      ":worker)",
      newer_options);
  Rows row = db.query(sql, {{":task", task}, {":worker", worker}});
  return row.next() && needs_newer_worker(row);
}

std::optional<Place> next_for_old_worker(Database& db, const Head& head) {
  Rows row = db.query(std::format(R"sql(
      SELECT {} FROM jq_task INDEXED BY jq_task_ready
      WHERE state = 'ready' AND class = :class AND gate = :gate
      ORDER BY priority DESC, id LIMIT 1000)sql",
                                  newer_options),
                      {{":class", head.class_id}, {":gate", head.gate}});
  while (row.next()) {
    try {
      if (needs_newer_worker(row)) {
        continue;
      }
    } catch (const DamagedRowError&) {  // NOLINT(bugprone-empty-catch): its claim fails it.
    }
    return Place{.priority = row.small("priority"), .task = row.integer("id")};
  }
  return std::nullopt;
}

}  // namespace jobq::store
