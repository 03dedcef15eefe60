#include "queue/store/runs/reports.hpp"

#include <cmath>
#include <system_error>

#include "queue/model/ports.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/gang_ends.hpp"
#include "queue/store/runs/gangs.hpp"
#include "queue/store/runs/gpu_faults.hpp"
#include "queue/store/runs/parts.hpp"
#include "queue/store/runs/retention.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

struct EventRecorder {
  Writer& writer;
  const RunId& run;
  WorkerId worker;
  std::string result;
  /// The metric of `--best`, for rank 0.
  std::string best_metric;
  /// The run, with the rank under which the event's points are filed.
  RunId author;
  /// For rank 0, if its parent has asked to be woken.
  TaskId parent = 0;
  std::optional<Wake> parents_wake;

  void operator()(const protocol::MetricsEvent& event) const {
    for (const auto& [name, value] : event.metrics) {
      if (!event.only_if_new || !event.step || !has_point(name, *event.step)) {
        record_point(name, event.step, value, event.replaces.contains(name));
      }
    }
    if (event.step && event.metrics.contains(best_metric)) {
      apply_retention_at_step(writer, run, *event.step);
    }
  }

  void operator()(const protocol::ProgressEvent& event) const {
    writer.db.run(
        "UPDATE jq_task SET progress = :progress, has_reported_progress = 1 WHERE id = :id",
        {{":progress", event.fraction}, {":id", run.task}});
  }

  void operator()(const protocol::CheckpointEvent& event) const {
    const bool was_skipped = event.path.empty();
    if (event.part > 0) {
      record_part(writer, run, event);
    } else if (!was_skipped) {
      record_checkpoint(writer, run, event);
    }
    for (const auto& [name, value] : event.metrics) {
      if (!event.step || !has_point(name, *event.step)) {
        record_point(name, event.step, value);
      }
    }
  }

  void operator()(const protocol::PartEvent& event) const { announce_part(writer, run, event); }

  void operator()(const protocol::ResultEvent& event) {
    result = merge_objects(result, event.json);
  }

  void operator()(const protocol::NoteEvent& event) const {
    writer.note("note", event.text, run.task, worker);
  }

  void operator()(const protocol::PortsEvent& event) const {
    writer.db.run("DELETE FROM jq_port WHERE task = :task AND attempt < :attempt", run);
    for (const auto& [name, port] : event.ports) {
      writer.db.run(R"sql(
          INSERT OR REPLACE INTO jq_port (task, attempt, rank, name, port)
          SELECT :task, :attempt, :rank, :name, :port
          WHERE :most > (
            SELECT count(*) FROM jq_port WHERE task = :task AND rank = :rank AND name <> :name))sql",
                    run, {{":name", name}, {":port", port}, {":most", most_ports}});
    }
  }

  void operator()(const protocol::ProblemEvent& event) const {
    writer.note("bad-event", event.message, run.task, worker);
  }

  [[nodiscard]] bool has_point(const std::string& name, std::int64_t step) const {
    return writer.db.exists(R"sql(
        SELECT 1 FROM jq_metric
        WHERE task = :task AND name = :name AND rank = :rank AND step = :step AND attempt = :attempt)sql",
                            author, {{":name", name}, {":step", step}});
  }

  void record_point(const std::string& name, std::optional<std::int64_t> step, double value,
                    bool replaces = false) const {
    // A resumed task goes over some steps again, and its curve should show each once.
    if (step && (run.attempt > 1 || replaces)) {
      writer.db.run(R"sql(
          DELETE FROM jq_metric
          WHERE task = :task AND name = :name AND rank = :rank AND step = :step
            AND (attempt < :attempt OR :replaces))sql",
                    author, {{":name", name}, {":step", step}, {":replaces", replaces}});
    }
    writer.db.run(R"sql(
        INSERT INTO jq_metric (task, attempt, rank, step, name, value, at_ms)
        VALUES (:task, :attempt, :rank, :step, :name, :value, :now))sql",
                  author,
                  {{":step", step},
                   {":name", name},
                   {":value", std::isnan(value) ? SqlValue("NaN") : SqlValue(value)},
                   {":now", writer.now()}});
    if (parents_wake && name == parents_wake->metric &&
        is_milestone(writer.db, run.task, *parents_wake, writer.db.last_id())) {
      wake(writer, parent);
    }
  }
};

/// A snapshot is no repository, so its commit is the one at which it was taken.
void record_setting(Database& db, const RunId& run, const protocol::RunSetting& setting) {
  const std::optional<GitState>& git = setting.git;
  db.run(R"sql(
      UPDATE OR FAIL jq_run
      SET run_cwd = :cwd, run_params = :params, (run_git_commit, run_git_dirty) = (
        SELECT iif(upload IS NULL, :commit, git_commit), iif(upload IS NULL, :dirty, git_dirty)
        FROM jq_task WHERE id = :task)
      WHERE task = :task AND attempt = :attempt AND rank = :rank)sql",
         run,
         {{":cwd", setting.cwd},
          {":params", null_if_empty(setting.params)},
          {":commit", git ? SqlValue(git->commit) : std::nullopt},
          {":dirty", git ? SqlValue(git->dirty) : std::nullopt}});
}

/// The worker has already moved these into place, and no row will ever name them.
void trash_unrecorded(Writer& writer, const protocol::RunReport& report, std::int64_t recorded_to) {
  for (const protocol::TaskEvent& event : report.events) {
    const auto* checkpoint = std::get_if<protocol::CheckpointEvent>(&event.what);
    // A run that has ended must not remove what it left, by naming that under a later offset.
    if (checkpoint != nullptr && !checkpoint->path.empty() && event.offset > recorded_to &&
        !writer.db.exists("SELECT 1 FROM jq_checkpoint WHERE task = :task AND path = :path",
                          {{":task", report.id.task}, {":path", checkpoint->path}})) {
      writer.trash(checkpoint->path);
    }
  }
}

/// A power cut can keep a checkpoint's folder, and lose the event that would have named it.
void trash_nameless(Writer& writer, const RunId& run) {
  // While another rank goes on, a join may yet be made again under the same name.
  const bool can_join = writer.db.exists(
      "SELECT 1 FROM jq_run WHERE task = :task AND outcome IS NULL", {{":task", run.task}});
  const fs::path folder = storage::Storage::checkpoints(run.task);
  std::error_code absent;
  for (const auto& entry :
       fs::directory_iterator(writer.store().storage().folder() / folder, absent)) {
    const std::string path = folder / entry.path().filename();
    const std::optional<storage::CheckpointName> name = storage::read_checkpoint_name(path);
    const bool is_final =
        name ? name->run == run : !can_join && storage::is_joined_checkpoint(path);
    if (is_final && !writer.db.exists(R"sql(
            SELECT 1 FROM jq_checkpoint WHERE task = :task AND path = :path
            UNION ALL SELECT 1 FROM jq_part WHERE task = :task AND path = :path)sql",
                                      {{":task", run.task}, {":path", path}})) {
      writer.trash(path);
    }
  }
}

/// A worker that was given up may have written to storage after the task was pruned.
void trash_if_pruned(Writer& writer, WorkerId worker, TaskId task) {
  if (task <= last_task_id(writer.db) && writer.db.exists(R"sql(
          SELECT 1 FROM jq_worker AS w
          WHERE id = :worker AND shares_storage
            AND NOT EXISTS (SELECT 1 FROM jq_pool WHERE name = w.pool AND rented)
            AND NOT EXISTS (SELECT 1 FROM jq_task WHERE id = :task))sql",
                                                          {{":worker", worker}, {":task", task}})) {
    for (const std::string& path : storage::Storage::all_of(task)) {
      writer.trash(path);
    }
  }
}

/// It counts only until the run has a pid.
void record_preparation(Database& db, const protocol::RunReport& report) {
  if (!report.pid && !report.end) {
    db.run(R"sql(
        UPDATE jq_run SET preparation = :text
        WHERE task = :task AND attempt = :attempt AND rank = :rank AND preparation IS NOT :text)sql",
           report.id, {{":text", null_if_empty(report.preparation)}});
  }
}

/// Under torchrun, one run reports for several ranks.
int author_of(const protocol::TaskEvent& event, const RunId& run) {
  return event.rank > 0 ? event.rank : run.rank;
}

}  // namespace

void record_report(Writer& writer, WorkerId worker, const protocol::RunReport& report) {
  const RunId& run = report.id;
  EventRecorder recorder{.writer = writer, .run = run, .worker = worker, .author = run};
  std::int64_t events_to = 0;
  std::int64_t checkpoints_to = 0;
  bool is_open = false;
  bool lacks_pid = false;
  bool has_ranks = false;
  bool has_bar_moved = false;
  {
    Rows row = writer.db.query(
        R"sql(
        SELECT outcome, events_offset, checkpoints_offset, pid, result, ranks,
               (SELECT best_metric FROM jq_task WHERE id = :task AND :rank = 0) AS best_metric,
               (SELECT parent FROM jq_task WHERE id = :task AND :rank = 0) AS parent,
               EXISTS (
                 SELECT 1 FROM jq_task WHERE id = :task AND :rank = 0
                   AND NOT has_reported_progress AND progress IS NOT :bar) AS has_bar_moved
        FROM jq_run JOIN jq_class AS c ON c.id = class
        WHERE task = :task AND attempt = :attempt AND rank = :rank AND worker = :worker)sql",
        run, {{":worker", worker}, {":bar", report.bar}});
    if (!row.next()) {
      if (report.end) {
        trash_if_pruned(writer, worker, run.task);
      }
      return;
    }
    is_open = row.is_null("outcome");
    events_to = row.integer("events_offset");
    checkpoints_to = row.integer("checkpoints_offset");
    lacks_pid = row.is_null("pid");
    has_ranks = row.flag("ranks");
    has_bar_moved = row.flag("has_bar_moved");
    recorder.result = row.text("result");
    recorder.best_metric = row.text("best_metric");
    recorder.parent = row.integer("parent");
    recorder.parents_wake = row.flag("parent") ? wake_of(writer.db, recorder.parent) : std::nullopt;
  }
  if (!is_open && !reopen_run(writer, run)) {
    trash_unrecorded(writer, report, checkpoints_to);
    return;
  }
  record_preparation(writer.db, report);
  if (lacks_pid && report.setting) {
    record_setting(writer.db, run, *report.setting);
  }
  if (report.rank_status.stopping) {
    // First, as the parts that it saved on SIGTERM may be out of step.
    stop_gang(writer, run.task);
  }
  if (has_bar_moved) {
    writer.db.run("UPDATE jq_task SET progress = :bar WHERE id = :id",
                  {{":bar", report.bar}, {":id", run.task}});
  }

  for (const protocol::TaskEvent& event : report.events) {
    std::int64_t& recorded_to =
        std::holds_alternative<protocol::CheckpointEvent>(event.what) ? checkpoints_to : events_to;
    if (event.offset > recorded_to) {
      recorder.author.rank = author_of(event, run);
      std::visit(recorder, event.what);
      recorded_to = event.offset;
    }
  }
  if (!report.events.empty() || (lacks_pid && report.pid)) {
    writer.db.run(R"sql(
        UPDATE jq_run
        SET events_offset = :events_to, checkpoints_offset = :checkpoints_to, result = :result,
            pid = coalesce(pid, :pid)
        WHERE task = :task AND attempt = :attempt AND rank = :rank)sql",
                  run,
                  {{":events_to", events_to},
                   {":checkpoints_to", checkpoints_to},
                   {":result", null_if_empty(recorder.result)},
                   {":pid", report.pid}});
  }
  if (has_ranks) {
    record_rank_status(writer, report);
  }
  if (report.end) {
    if (report.end->is_gpu_fault) {
      record_gpu_fault(writer, worker, run, report.end->error);
    }
    close_run(writer, run, *report.end);
    if (report.end->outcome == Outcome::lost) {
      trash_nameless(writer, run);
    }
  }
}

}  // namespace jobq::store
