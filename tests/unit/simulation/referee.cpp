#include "tests/unit/simulation/referee.hpp"

#include <utility>

#include "base/errors.hpp"
#include "queue/store/upkeep/audit.hpp"
#include "tests/unit/simulation/rules.hpp"

namespace jobq::simulation {
namespace {

void require_none(const std::vector<std::string>& faults) {
  if (!faults.empty()) {
    throw Breach(faults.front());
  }
}

void require_none(store::Rows faults) {
  if (faults.next()) {
    throw Breach(faults.text("fault"));
  }
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

}  // namespace

Referee::Referee(store::Store& store, Tally& tally)
    : db_(store.database()), storage_(store.storage()), tally_(tally) {
  install_watchers(db_);
}

void Referee::check() {
  const auto changes = [&] { return db_.integer("SELECT total_changes()").value(); };
  if (changes() == checked_changes_) {
    return;  // The queue removes no file without a change of rows.
  }
  const store::Snapshot snapshot(db_);
  require_none(db_.query("SELECT printf('task %d: %s', task, fault) AS fault FROM sim_breach"));
  require_none(store::find_damage(db_));
  require_none(store::find_miscounts(db_));
  for (const std::string_view rule : rules_of_state()) {
    require_none(db_.query(rule));
  }
  check_files();
  for (store::Rows row = db_.query("SELECT what FROM sim_seen"); row.next();) {
    saw(row.text("what"));
  }
  db_.run("DELETE FROM sim_seen WHERE what IS NOT NULL");
  checked_changes_ = changes();
}

void Referee::check_files() {
  // Each rank leaves a file, named by its number, in each checkpoint and among the outputs.
  store::Rows row = db_.query(R"sql(
      SELECT task, path || '/' || rank AS file FROM jq_checkpoint CROSS JOIN jq_run USING (task, attempt)
      UNION ALL
      SELECT id, printf('outputs/%d/%d', id, rank)
      FROM jq_task AS t CROSS JOIN jq_run AS r ON r.task = id AND r.attempt = t.attempt
      WHERE state = 'succeeded' AND NOT spent)sql");
  while (row.next()) {
    if (!fs::exists(storage_.resolve(row.text("file")))) {
      throw Breach("the file " + row.text("file") + " is missing");
    }
  }
}

bool Referee::attempt(const std::function<void()>& transaction, int fail_at) {
  const std::int64_t before = writes();
  if (fail_at > 0) {
    db_.run("UPDATE sim_writes SET fail_at = count + :more", {{":more", fail_at}});
  }
  bool is_done = false;
  try {
    transaction();
    is_done = true;
  } catch (const UsageError&) {
    saw("refusal");
  } catch (const StoreError& error) {
    if (!std::string_view(error.what()).ends_with("simulated failure")) {
      throw;
    }
    saw("failed transaction");
  }
  if (fail_at > 0) {
    db_.run("UPDATE sim_writes SET fail_at = NULL");
  }
  require(is_done || writes() == before, "part of a failed transaction was kept");
  return is_done;
}

std::int64_t Referee::writes() {
  return db_.integer("SELECT count FROM sim_writes").value();
}

void Referee::excuse(const char* command) {
  db_.run("DELETE FROM sim_breach WHERE unless = :command", {{":command", command}});
}

std::vector<TaskId> Referee::unfinished_family(const std::vector<TaskId>& tasks) {
  std::vector<TaskId> family;
  for (const TaskId task : tasks) {
    std::ranges::copy(db_.integers(R"sql(
        WITH RECURSIVE family (id) AS (
          SELECT id FROM jq_task WHERE id = :id AND finished_at_ms IS NULL
          UNION ALL
          SELECT t.id FROM family JOIN jq_task AS t ON parent = family.id
          WHERE finished_at_ms IS NULL)
        SELECT id FROM family)sql",
                                   {{":id", task}}),
                      std::back_inserter(family));
  }
  return family;
}

void Referee::note_cancelled(const std::vector<TaskId>& tasks) {
  for (const TaskId task : tasks) {
    db_.run("UPDATE sim_task SET is_cancelled = 1 WHERE task = :id", {{":id", task}});
  }
}

void Referee::note_stopped(const std::vector<TaskId>& tasks) {
  for (const TaskId task : tasks) {
    db_.run("UPDATE sim_task SET is_cancelled = 2 WHERE task = :id AND NOT is_cancelled",
            {{":id", task}});
  }
}

void Referee::check_for_stray_files() {
  for (const char* kind : {"outputs", "checkpoints"}) {
    for (const fs::path& folder : entries_of(storage_.resolve(kind))) {
      const TaskId task = std::stoll(folder.filename());
      if (littered_.contains(task)) {
        continue;
      }
      require(db_.exists("SELECT 1 FROM jq_task WHERE id = :id", {{":id", task}}),
              "it was pruned, but has files", task);
      for (const fs::path& entry : entries_of(folder)) {
        const std::string path = entry.lexically_relative(storage_.folder());
        require(path.starts_with("outputs") ||
                    db_.exists("SELECT 1 FROM checkpoints JOIN jq_checkpoint AS c USING (id) "
                               "WHERE c.path = :path",
                               {{":path", path}}),
                "it has a checkpoint that no row names", task);
      }
    }
  }
}

}  // namespace jobq::simulation
