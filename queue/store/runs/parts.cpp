#include "queue/store/runs/parts.hpp"

#include <limits>
#include <system_error>
#include <vector>

#include "base/join_folders.hpp"
#include "base/read_only.hpp"
#include "base/text.hpp"
#include "queue/storage/disk_trouble.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/gang_ends.hpp"

namespace jobq::store {
namespace {

/// A rank is left behind when it has owed this many parts for this long.
constexpr int most_parts_owed = 3;
constexpr Millis longest_debt = std::chrono::minutes(1);

std::string describe_checkpoint(std::optional<std::int64_t> step, int number) {
  return step ? "the checkpoint of step " + std::to_string(*step)
              : "checkpoint number " + std::to_string(number) + " of this attempt";
}

/// The part that a rank has yet to announce, if another rank has.
std::optional<MissingPart> part_owed_by(Database& db, const RunId& run) {
  Rows row = db.query(R"sql(
      SELECT number, step, p.rank, at_ms FROM jq_run AS r
      JOIN jq_part AS p ON p.task = r.task AND number > parts
      WHERE r.task = :task AND attempt = :attempt AND r.rank = :rank ORDER BY number, at_ms)sql",
                      run);
  if (!row.next()) {
    return std::nullopt;
  }
  return MissingPart{
      .run = run,
      .checkpoint = describe_checkpoint(row.maybe(&Rows::integer, "step"), row.small("number")) +
                    ", which rank " + row.text("rank") + " has saved",
      .since = row.time("at_ms")};
}

void blame_if_out_of_step(Writer& writer, const RunId& run, int number) {
  RunId skipper = run;
  std::string error;
  if (Rows row = writer.db.query(R"sql(
          WITH parts AS (SELECT * FROM jq_part WHERE task = :task AND number = :number),
          earliest AS (SELECT rank, min(step) AS step FROM parts)
          SELECT p.rank, p.step, e.rank AS other, e.step AS skipped
          FROM earliest AS e JOIN parts AS p ON p.step > e.step)sql",
                                 {{":task", run.task}, {":number", number}});
      row.next()) {
    skipper.rank = row.small("rank");
    error = "it did not add its part to " + describe_checkpoint(row.integer("skipped"), number) +
            ", which rank " + row.text("other") + " has saved, but went on to step " +
            row.text("step");
  }
  if (!error.empty()) {
    blame_rank(writer, skipper, error);
  }
}

void clear_parts_up_to(Writer& writer, TaskId task, int number) {
  for (const std::string& path : writer.db.texts(
           "DELETE FROM jq_part WHERE task = :task AND number <= :number RETURNING path",
           {{":task", task}, {":number", number}})) {
    if (!path.empty()) {
      writer.trash(path);
    }
  }
}

bool is_complete(Database& db, const RunId& run, int number) {
  return db.exists(R"sql(
      SELECT count(*) FROM jq_part WHERE task = :task AND number = :number
      HAVING count(DISTINCT step) <= 1
         AND count(path) = (SELECT count(*) FROM jq_run WHERE task = :task AND attempt = :attempt))sql",
                   run, {{":number", number}});
}

/// The parts are left whole until this commits, so after a crash it is simply done again.
void join_parts(Writer& writer, const RunId& run, int number, std::optional<int> keep) {
  const storage::Storage storage = writer.store().storage();
  protocol::CheckpointEvent whole{.path = storage::joined_checkpoint(run, number), .keep = keep};
  std::vector<fs::path> folders;
  for (Rows row = writer.db.query(
           "SELECT * FROM jq_part WHERE task = :task AND number = :number ORDER BY rank",
           {{":task", run.task}, {":number", number}});
       row.next();) {
    folders.push_back(storage.resolve(row.text("path")));
    whole.step = whole.step ? whole.step : row.maybe(&Rows::integer, "step");
    whole.metrics.merge(from_column<Metrics>(row.text("metrics")));
  }
  const std::string name = describe_checkpoint(whole.step, number);
  std::optional<Clash> clash;
  try {
    storage.require_present();
    clash = join_folders(folders, storage.resolve(whole.path));
    make_files_read_only(storage.resolve(whole.path));
  } catch (const std::system_error& error) {
    blame_rank(writer, run, "cannot join the parts of " + name + ": " + error.what(),
               storage::is_storage_fault(error.code()) ? Outcome::lost : Outcome::failed);
    return;
  }
  if (clash) {
    blame_rank(writer,
               {.task = run.task, .attempt = run.attempt, .rank = static_cast<int>(clash->folder)},
               "its part of " + name + " has " + quote(clash->name.string()) +
                   ", and so has a lower rank's; put the rank in the name");
    return;
  }
  record_checkpoint(writer, run, whole);
}

}  // namespace

void announce_part(Writer& writer, const RunId& run, const protocol::PartEvent& part) {
  if (writer.db.run(R"sql(
          UPDATE jq_run SET parts = :number
          WHERE task = :task AND attempt = :attempt AND rank = :rank AND parts < :number
            AND EXISTS (SELECT 1 FROM jq_gang WHERE task = :task))sql",
                    run, {{":number", part.number}}) == 0) {
    return;
  }
  writer.db.run(R"sql(
      INSERT INTO jq_part (task, number, rank, step, at_ms)
      VALUES (:task, :number, :rank, :step, :now))sql",
                run, {{":number", part.number}, {":step", part.step}, {":now", writer.now()}});
  blame_if_out_of_step(writer, run, part.number);
  blame_if_gone_without_part(writer, run);
}

void record_part(Writer& writer, const RunId& run, const protocol::CheckpointEvent& part) {
  announce_part(writer, run, {.number = part.part, .step = part.step});
  if (writer.db.run(
          R"sql(
          UPDATE jq_part SET path = :path, metrics = :metrics
          WHERE task = :task AND number = :number AND rank = :rank AND path IS NULL)sql",
          run,
          {{":path", part.path}, {":metrics", to_column(part.metrics)}, {":number", part.part}}) ==
      0) {
    writer.trash(part.path);
  } else if (is_complete(writer.db, run, part.part)) {
    join_parts(writer, run, part.part, part.keep);
    // Each rank's parts come in order, so what earlier checkpoints still lack will never come.
    clear_parts_up_to(writer, run.task, part.part);
  }
}

void clear_parts(Writer& writer, TaskId task) {
  clear_parts_up_to(writer, task, std::numeric_limits<int>::max());
}

std::optional<MissingPart> first_missing_part(Database& db, const RunId& run) {
  const auto rank = db.integer(
      "SELECT rank FROM jq_run WHERE task = :task AND attempt = :attempt ORDER BY parts, rank",
      run);
  return part_owed_by(
      db, {.task = run.task, .attempt = run.attempt, .rank = static_cast<int>(rank.value())});
}

void blame_if_gone_without_part(Writer& writer, const RunId& run) {
  const auto rank = writer.db.integer(R"sql(
      SELECT rank FROM jq_run WHERE task = :task AND attempt = :attempt AND outcome IS NOT NULL
      ORDER BY parts, rank)sql",
                                      run);
  if (!rank) {
    return;
  }
  const RunId gone{.task = run.task, .attempt = run.attempt, .rank = static_cast<int>(*rank)};
  if (const std::optional<MissingPart> missing = part_owed_by(writer.db, gone)) {
    blame_rank(writer, gone, "it exited with 0 without adding its part to " + missing->checkpoint);
  }
}

void blame_if_left_behind(Writer& writer, const RunId& run) {
  const std::int64_t owed = writer.db
                                .integer(R"sql(
      SELECT count(DISTINCT number) FROM jq_run AS r
      JOIN jq_part AS p ON p.task = r.task AND number > parts
      WHERE r.task = :task AND attempt = :attempt AND r.rank = :rank)sql",
                                         run)
                                .value();
  // The wait counts from this rank's own report: after a cut, its worker needs time to catch up.
  const std::optional<std::int64_t> behind_for =
      writer.db.integer(R"sql(
      UPDATE jq_run SET behind_from_ms = CASE WHEN :is_behind THEN coalesce(behind_from_ms, :now) END
      WHERE task = :task AND attempt = :attempt AND rank = :rank
        AND (:is_behind OR behind_from_ms IS NOT NULL)
      RETURNING :now - behind_from_ms)sql",
                        run, {{":is_behind", owed >= most_parts_owed}, {":now", writer.now()}});
  if (behind_for && Millis(*behind_for) >= longest_debt) {
    blame_rank(writer, run,
               "it did not add its part to " + part_owed_by(writer.db, run).value().checkpoint +
                   ", nor to the " + std::to_string(owed - 1) +
                   " after it; every rank must add one each time");
  }
}

}  // namespace jobq::store
