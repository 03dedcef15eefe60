#include "queue/store/runs/samples.hpp"

#include <algorithm>
#include <cmath>

#include "queue/model/sample_names.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {
namespace {

/// The points in a span of steps become one when they are this many such spans old. Spans double,
/// so a series grows by this many points each time that its run has become twice as old.
constexpr std::int64_t spans_before_merge = 60;
constexpr std::int64_t narrowest_span = 8;
constexpr Millis oldest_run = std::chrono::years(10);

/// The mean of a CPU is its work, but the mean of memory hides what will end in `oom`.
enum class Merge : std::uint8_t { mean, peak };

/// The metrics of one sample, which share a step.
class Moment {
 public:
  Moment(Database& db, const RunId& run, Instant at, std::int64_t step)
      : db_(db), run_(run), at_(at), step_(step) {}

  void add(std::string_view name, double value, Merge merge) const {
    const std::optional<std::int64_t> previous = db_.integer(
        "SELECT max(step) FROM jq_metric WHERE task = :task AND name = :name AND rank = :rank",
        run_, {{":name", name}});
    if (previous >= step_ || !std::isfinite(value) || value < 0) {
      return;
    }
    db_.run(R"sql(
        INSERT INTO jq_metric (task, attempt, rank, step, name, value, at_ms)
        VALUES (:task, :attempt, :rank, :step, :name, round(:value, 1), :at))sql",
            run_, {{":step", step_}, {":name", name}, {":value", value}, {":at", at_}});
    for (std::int64_t span = narrowest_span; previous && span * spans_before_merge < step_;
         span *= 2) {
      const auto merged_by = [span](std::int64_t step) {
        return (step / span - spans_before_merge) * span;
      };
      if (merged_by(*previous) < merged_by(step_)) {
        thin(name, merged_by(*previous), merged_by(step_), span, merge);
      }
    }
  }

 private:
  /// Leaves of each span from step `from` up to `to` only its last point, which stands for all.
  void thin(std::string_view name, std::int64_t from, std::int64_t to, std::int64_t span,
            Merge merge) const {
    const Bindings range = {
        {":task", run_.task}, {":name", name}, {":rank", run_.rank},           {":from", from},
        {":to", to},          {":span", span}, {":peak", merge == Merge::peak}};
    // A point weighs as much as the time since the one before it.
    const std::string spans = R"sql(
        WITH points AS (
          SELECT id, step, value, coalesce((
            SELECT iif(attempt = point.attempt, point.step - step, NULL) FROM jq_metric
            WHERE task = :task AND name = :name AND rank = :rank AND step < point.step
            ORDER BY step DESC LIMIT 1), 1) AS seconds
          FROM jq_metric AS point
          WHERE task = :task AND name = :name AND rank = :rank AND step >= :from AND step < :to),
        spans AS (
          SELECT max(id) AS last,
                 iif(:peak, max(value), round(total(value * seconds) / sum(seconds), 1)) AS merged
          FROM points GROUP BY step / :span))sql";
    db_.run(spans + " UPDATE jq_metric SET value = merged FROM spans WHERE id = last", range);
    db_.run(spans + R"sql(
        DELETE FROM jq_metric WHERE id IN (SELECT id FROM points EXCEPT SELECT last FROM spans))sql",
            range);
  }

  Database& db_;
  RunId run_;
  Instant at_;
  std::int64_t step_;
};

/// Only the devices that the run was given, since their ids become part of names.
void add_gpus(const Moment& moment, const protocol::Sample& sample,
              const std::vector<std::string>& given) {
  double utilisation = 0;
  double memory = 0;
  int with_utilisation = 0;
  int with_memory = 0;
  for (const std::string& id : given) {
    const auto gpu = std::ranges::find(sample.gpus, id, &protocol::GpuSample::id);
    if (gpu != sample.gpus.end() && gpu->utilisation) {
      utilisation += *gpu->utilisation;
      ++with_utilisation;
      if (given.size() > 1) {
        moment.add(sample_of_device(gpu_util_sample, id), *gpu->utilisation, Merge::mean);
      }
    }
    if (gpu != sample.gpus.end() && gpu->memory) {
      const auto bytes = static_cast<double>(*gpu->memory);
      memory += bytes;
      ++with_memory;
      if (given.size() > 1) {
        moment.add(sample_of_device(gpu_memory_sample, id), bytes, Merge::peak);
      }
    }
  }
  if (with_utilisation > 0) {
    moment.add(gpu_util_sample, utilisation / with_utilisation, Merge::mean);
  }
  if (with_memory > 0) {
    moment.add(gpu_memory_sample, memory, Merge::peak);
  }
}

}  // namespace

void record_sample(Writer& writer, WorkerId worker, const protocol::Sample& sample) {
  if (sample.age < Millis(0) || sample.age > oldest_run) {
    return;
  }
  Instant at;
  Instant origin;
  std::vector<std::string> gpus;
  {
    Rows row = writer.db.query(R"sql(
        SELECT r.started_at_ms, gpus,
               (SELECT started_at_ms FROM jq_run WHERE task = :task AND attempt > t.fresh_after
                ORDER BY attempt LIMIT 1) AS origin
        FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task
        WHERE task = :task AND r.attempt = :attempt AND rank = :rank AND worker = :worker
          AND t.attempt = :attempt AND (outcome IS NULL OR r.finished_at_ms = :now))sql",
                               sample.run, {{":worker", worker}, {":now", writer.now()}});
    if (!row.next() || row.is_null("origin")) {
      return;
    }
    at = row.time("started_at_ms") + sample.age;
    origin = row.time("origin");
    gpus = split_ids(row.text("gpus"));
  }
  const Moment moment(writer.db, sample.run, at,
                      std::chrono::floor<std::chrono::seconds>(at - origin).count());
  moment.add(cpu_sample, sample.cpu, Merge::mean);
  moment.add(memory_sample, static_cast<double>(sample.memory), Merge::peak);
  add_gpus(moment, sample, gpus);
}

}  // namespace jobq::store
