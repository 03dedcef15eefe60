#include "queue/store/pools/pools.hpp"

#include <format>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/pools/machines.hpp"

namespace jobq::store {
namespace {

PoolRecord pool_of(const Rows& row) {
  const auto words = from_column<PoolWords>(row.text("options"));
  return {.spec = read_pool_spec(row.text("name"), words, row.flag("rented")),
          .words = words,
          .state = row.named<PoolState>("state"),
          .reason = row.text("reason"),
          .trouble = row.text("trouble"),
          .after_machine = row.integer("after_machine")};
}

PoolRecord require_staying_pool(Database& db, const std::string& name) {
  PoolRecord pool = require_pool(db, name);
  if (pool.state == PoolState::removing) {
    throw UserError(
        std::format("pool {0} is being removed; 'jq pool rm {0}' sees that through", name));
  }
  return pool;
}

void write_options(Writer& writer, const PoolSpec& spec, const PoolWords& words) {
  writer.db.run(R"sql(
      UPDATE jq_pool
      SET options = :options, shared_home = :shared_home, rented = :rented,
          transfer_limit = :transfer_limit, budget = :budget
      WHERE name = :name)sql",
                {{":options", to_column(words)},
                 {":shared_home", spec.worker.shared_home},
                 {":rented", spec.is_rented},
                 {":transfer_limit", spec.worker.transfer_limit},
                 {":budget", spec.rental.budget},
                 {":name", spec.name}});
  writer.wake_workers = true;
}

/// Gives everything that has failed another chance.
void pardon(Writer& writer, const std::string& name) {
  const Bindings pool = {{":name", name}};
  writer.db.run("UPDATE jq_pool SET failed_boots = 0, trouble = NULL WHERE name = :name", pool);
  writer.db.run("UPDATE jq_machine SET fault = NULL WHERE pool = :name AND fault IS NOT NULL",
                pool);
  writer.db.run(
      "DELETE FROM jq_refusal WHERE class IN (SELECT id FROM jq_class WHERE pool = :name)", pool);
  writer.wake_workers = true;
}

/// In the user's own transaction, so that no task starts on them once the command has returned.
void let_machines_go(Writer& writer, const std::string& name, bool at_once,
                     const std::string& reason) {
  for (const MachineRecord& machine : read_machines(writer.db, name)) {
    if (machine.state == MachineState::requested || machine.is_leaving()) {
      continue;
    }
    if (at_once || !machine.worker) {
      set_machine_state(writer, machine, MachineState::retiring, reason);
    } else if (machine.state != MachineState::resuming) {
      set_machine_state(writer, machine, MachineState::draining, reason);
    }
  }
}

bool makes_the_same_machines(const PoolSpec& before, PoolSpec after) {
  const bool dedicated = after.scaling.dedicated;
  after.scaling = before.scaling;
  after.scaling.dedicated = dedicated;
  after.rental.budget = before.rental.budget;
  after.rental.max_price = before.rental.max_price;
  after.ssh.hosts = before.ssh.hosts;
  after.worker.transfer_limit = before.worker.transfer_limit;
  return after == before;
}

std::int64_t last_event(Database& db) {
  return db.integer("SELECT max(id) FROM jq_event").value_or(0);
}

}  // namespace

std::vector<PoolRecord> read_pools(Database& db) {
  std::vector<PoolRecord> pools;
  for (Rows row = db.query("SELECT * FROM jq_pool ORDER BY name"); row.next();) {
    pools.push_back(pool_of(row));
  }
  return pools;
}

std::optional<PoolRecord> find_pool(Database& db, const std::string& name) {
  Rows row = db.query("SELECT * FROM jq_pool WHERE name = :name", {{":name", name}});
  return row.next() ? std::optional(pool_of(row)) : std::nullopt;
}

PoolRecord require_pool(Database& db, const std::string& name) {
  if (std::optional<PoolRecord> pool = find_pool(db, name)) {
    return std::move(*pool);
  }
  std::vector<std::string> names;
  for (const PoolRecord& pool : read_pools(db)) {
    names.push_back(pool.spec.name);
  }
  const std::string hint = did_you_mean(name, names);
  throw UsageError("there is no pool " + quote(name) +
                   (hint.empty() ? "; see 'jq pool list'" : hint));
}

bool may_lack_submitters_folders(Database& db, const std::string& pool) {
  return db.exists(R"sql(
      SELECT 1 WHERE coalesce(
        (SELECT NOT shared_home FROM jq_pool WHERE name = :pool),
        (SELECT 1 FROM jq_worker WHERE pool = :pool AND home <> ''),
        CASE WHEN :is_default THEN 0
             ELSE NOT EXISTS (SELECT 1 FROM jq_worker WHERE pool = :pool) END))sql",
                   {{":pool", pool}, {":is_default", pool == default_pool}});
}

bool add_pool(Store& store, const PoolSpec& spec, const PoolWords& words) {
  const std::string& name = spec.name;
  Writer writer(store);
  if (find_pool(writer.db, name)) {
    if (require_staying_pool(writer.db, name).spec == spec) {
      return false;
    }
    throw UsageError(std::format(
        "there is a pool {0} already, with other options; change it with 'jq pool set {0}'", name));
  }
  writer.db.run(R"sql(
      INSERT INTO jq_pool (name, provider, shared_home, rented, created_at_ms, after_machine)
      VALUES (:name, :provider, 0, 0, :now, (SELECT coalesce(max(id), 0) FROM jq_machine)))sql",
                {{":name", name}, {":provider", spec.provider}, {":now", writer.now()}});
  write_options(writer, spec, words);
  writer.note("pool-added", std::format("pool {}: added, on {}", name, spec.provider),
              std::nullopt);
  writer.commit();
  return true;
}

void change_pool(Store& store, const std::string& name, const std::string& summary,
                 const std::function<PoolWords(const PoolRecord&)>& edit) {
  Writer writer(store);
  const PoolRecord before = require_staying_pool(writer.db, name);
  const PoolWords words = edit(before);
  const PoolSpec spec = read_pool_spec(name, words, before.spec.is_rented);
  // The workers there could no longer be found, and so not be stopped.
  if (spec.worker.folder != before.spec.worker.folder && !read_machines(writer.db, name).empty()) {
    throw UserError(std::format(
        "cannot move --folder while the pool has machines; 'jq pool pause {}' lets them go", name));
  }
  write_options(writer, spec, words);
  pardon(writer, name);
  writer.note("pool-changed", std::format("pool {}: changed {}", name, summary), std::nullopt);
  if (!makes_the_same_machines(before.spec, spec)) {
    writer.db.run("UPDATE jq_machine SET outdated = 1 WHERE pool = :name AND NOT outdated",
                  {{":name", name}});
    let_machines_go(writer, name, false, "its pool's options have changed");
  }
  if (before.state == PoolState::spent && spec.rental.budget > before.spec.rental.budget) {
    set_pool_state(writer, name, PoolState::active, "its budget was raised");
  }
  writer.commit();
}

void pause_pool(Store& store, const std::string& name, bool at_once) {
  Writer writer(store);
  const PoolRecord pool = require_staying_pool(writer.db, name);
  if (is_dial_in(pool.spec)) {
    throw UsageError(std::format(
        "pool {0} makes no machines; 'jq drain --pool {0}' stops those that dial in", name));
  }
  set_pool_state(writer, name, PoolState::paused, "it was paused with 'jq pool pause'");
  let_machines_go(writer, name, at_once, "its pool is paused");
  writer.commit();
}

void resume_pool(Store& store, const std::string& name) {
  Writer writer(store);
  const PoolRecord pool = require_staying_pool(writer.db, name);
  if (pool.state == PoolState::spent) {
    throw UserError(
        std::format("cannot resume pool {0}: {1}; raise it with 'jq pool set {0} "
                    "--budget DOLLARS'",
                    name, pool.reason));
  }
  pardon(writer, name);
  writer.db.run("UPDATE jq_pool SET left_alone = 0 WHERE name = :name", {{":name", name}});
  set_pool_state(writer, name, PoolState::active, "it was resumed");
  for (const MachineRecord& machine : read_machines(writer.db, name)) {
    if (machine.state == MachineState::draining && !machine.outdated) {
      set_machine_state(writer, machine, MachineState::running, "");
    }
  }
  writer.commit();
}

void set_pool_state(Writer& writer, const std::string& name, PoolState state,
                    const std::string& reason) {
  const bool is_active = state == PoolState::active;
  if (writer.db.run(R"sql(
      UPDATE jq_pool SET state = :state, reason = :reason
      WHERE name = :name AND state NOT IN (:state, 'removing'))sql",
                    {{":state", state},
                     {":reason", is_active ? SqlValue(std::nullopt) : reason},
                     {":name", name}}) > 0) {
    writer.note(std::format("pool-{}", is_active ? "resumed" : name_of(state)),
                std::format("pool {}: {}", name, reason), std::nullopt);
    writer.wake_workers = true;
  }
}

void set_pool_trouble(Store& store, const std::string& name, const std::string& trouble) {
  Writer writer(store);
  if (writer.db.run(
          "UPDATE jq_pool SET trouble = :trouble WHERE name = :name AND trouble IS NOT :trouble",
          {{":trouble", null_if_empty(trouble)}, {":name", name}}) > 0 &&
      !trouble.empty()) {
    writer.note("pool-trouble", std::format("pool {}: {}", name, trouble), std::nullopt);
  }
  writer.commit();
}

void start_removing_pool(Store& store, const std::string& name) {
  even_on_a_full_disk(store, [&] {
    Writer writer(store);
    require_pool(writer.db, name);
    set_pool_state(writer, name, PoolState::removing, "it is being removed");
    // What went wrong before may have been mended since.
    const Bindings pool = {{":name", name}};
    writer.db.run("UPDATE jq_pool SET trouble = NULL WHERE name = :name", pool);
    writer.commit();
  });
}

void delete_pool(Store& store, const std::string& name) {
  Writer writer(store);
  for (const MachineRecord& machine : read_machines(writer.db, name)) {
    set_machine_state(writer, machine, MachineState::destroyed,
                      "written off by 'jq pool rm --force'; it may still be running");
  }
  pardon(writer, name);
  if (writer.db.run("DELETE FROM jq_pool WHERE name = :name", {{":name", name}}) > 0) {
    writer.note("pool-removed", std::format("pool {}: removed", name), std::nullopt);
  }
  writer.commit();
}

PoolEvents::PoolEvents(Database& db) : db_(db), last_(last_event(db)) {}

std::vector<PoolEvent> PoolEvents::take_new() {
  const Snapshot snapshot(db_);
  std::vector<PoolEvent> events;
  Rows row = db_.query(R"sql(
      SELECT kind, detail FROM jq_event
      WHERE id > :last AND (kind LIKE 'pool-%' OR kind LIKE 'machine-%') ORDER BY id)sql",
                       {{":last", last_}});
  while (row.next()) {
    events.push_back({.kind = row.text("kind"), .detail = row.text("detail")});
  }
  last_ = last_event(db_);
  return events;
}

}  // namespace jobq::store
