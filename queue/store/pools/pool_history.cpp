#include "queue/store/pools/pool_history.hpp"

#include <format>

#include "queue/model/pool_fit.hpp"

namespace jobq::store {
namespace {

constexpr int most_failed_boots = 3;

}  // namespace

double cost_of_pool(Database& db, const PoolRecord& pool, Instant now) {
  Rows row = db.query(
      R"sql(
      SELECT (SELECT total(cost) FROM jq_machine WHERE pool = :pool AND id > :after) +
             (SELECT total(price_per_hour * max(0, :now - priced_at_ms) / 3.6e6) FROM jq_machine
              WHERE pool = :pool AND destroyed_at_ms IS NULL) +
             (SELECT total(volume_cost + volume_price * max(0, :now - volume_priced_at_ms) / 3.6e6)
              FROM jq_pool WHERE name = :pool AND after_machine = :after))sql",
      {{":pool", pool.spec.name}, {":after", pool.after_machine}, {":now", now}});
  row.next();
  return std::get<double>(row.cell(0));
}

void record_volume_price(Store& store, const std::string& pool, double price_per_hour) {
  if (!store.database().exists(
          "SELECT 1 FROM jq_pool WHERE name = :pool AND volume_price <> :price",
          {{":pool", pool}, {":price", price_per_hour}})) {
    return;
  }
  Writer writer(store);
  writer.db.run(R"sql(
      UPDATE jq_pool
      SET volume_cost = volume_cost + volume_price * max(0, :now - volume_priced_at_ms) / 3.6e6,
          volume_price = :price, volume_priced_at_ms = :now
      WHERE name = :pool)sql",
                {{":now", writer.now()}, {":price", price_per_hour}, {":pool", pool}});
  writer.commit();
}

bool has_had_machines(Database& db, const PoolRecord& pool) {
  return db.exists("SELECT 1 FROM jq_machine WHERE pool = :pool AND id > :after",
                   {{":pool", pool.spec.name}, {":after", pool.after_machine}});
}

void count_failed_boot(Writer& writer, const MachineRecord& machine, const std::string& why) {
  blame_host(writer, machine.id, Fault::boot);
  if (writer.db.integer(R"sql(
      UPDATE jq_pool SET failed_boots = failed_boots + 1 WHERE name = :pool AND state = 'active'
      RETURNING failed_boots)sql",
                        {{":pool", machine.pool}}) >= most_failed_boots) {
    set_pool_state(writer, machine.pool, PoolState::paused,
                   std::format("it paused when {} machines in a row failed to boot; the last: {}",
                               most_failed_boots, why));
  }
}

void count_good_boot(Writer& writer, const MachineRecord& machine) {
  writer.db.run("UPDATE jq_pool SET failed_boots = 0 WHERE name = :pool",
                {{":pool", machine.pool}});
}

void count_misfit(Writer& writer, const MachineRecord& machine, const std::string& why, int most) {
  blame_host(writer, machine.id, Fault::misfit);
  const std::optional<std::int64_t> class_id = machine.purpose.class_id;
  if (class_id && writer.db.integer(R"sql(
      SELECT count(*) FROM jq_machine INDEXED BY jq_machine_faulty
      WHERE pool = :pool AND fault IS NOT NULL AND fault = 'misfit' AND class = :class)sql",
                                    {{":pool", machine.pool}, {":class", class_id}}) >= most) {
    set_refusal(writer, machine.pool, *class_id,
                ProviderRefusal{.detail = "its machines were of no use; the last: " + why,
                                .lasting = true});
  }
}

void count_good_fit(Writer& writer, const PoolSpec& pool, const MachineRecord& machine) {
  for (const std::int64_t class_id :
       writer.db.integers("SELECT class FROM jq_refusal WHERE lasting")) {
    if (machine.worker &&
        could_ever_fit(needs_of_class(writer.db, class_id), machine.worker->capacity)) {
      set_refusal(writer, pool.name, class_id, std::nullopt);
    }
  }
  if (has_standing_hosts(pool)) {
    return;  // A host that was too small stays so.
  }
  writer.db.run(R"sql(
      UPDATE jq_machine INDEXED BY jq_machine_faulty SET fault = NULL
      WHERE pool = :pool AND fault IS NOT NULL AND fault = 'misfit' AND class = :class)sql",
                {{":pool", machine.pool}, {":class", machine.purpose.class_id}});
}

void blame_host(Writer& writer, MachineId machine, Fault fault) {
  writer.db.run("UPDATE jq_machine SET fault = :fault WHERE id = :id",
                {{":fault", fault}, {":id", machine}});
}

std::vector<std::string> hosts_to_avoid(Database& db, const std::string& pool,
                                        std::optional<std::int64_t> class_id, Instant since) {
  std::vector<std::string> hosts;
  Rows row = db.query(R"sql(
      SELECT host FROM jq_machine INDEXED BY jq_machine_faulty
      WHERE pool = :pool AND fault IS NOT NULL AND host IS NOT NULL
        AND CASE fault WHEN 'boot' THEN state_since_ms >= :since ELSE class = :class END
      ORDER BY id DESC LIMIT 100)sql",
                      {{":pool", pool}, {":class", class_id}, {":since", since}});
  while (row.next()) {
    hosts.push_back(row.text("host"));
  }
  return hosts;
}

std::optional<Capacity> usual_capacity(Database& db, std::int64_t class_id) {
  const std::optional<WorkerId> worker = db.integer(R"sql(
      SELECT w.id FROM (SELECT * FROM jq_machine ORDER BY id DESC LIMIT 100) AS m
      CROSS JOIN jq_worker AS w ON w.machine_id = m.id
      WHERE m.class = :class AND NOT outdated LIMIT 1)sql",
                                                    {{":class", class_id}});
  const std::optional<WorkerRecord> found = worker ? find_worker(db, *worker) : std::nullopt;
  return found ? std::optional(found->capacity) : std::nullopt;
}

std::optional<ProviderRefusal> find_refusal(Database& db, std::int64_t class_id) {
  Rows row = db.query("SELECT * FROM jq_refusal WHERE class = :class", {{":class", class_id}});
  if (!row.next()) {
    return std::nullopt;
  }
  return ProviderRefusal{.detail = row.text("detail"), .lasting = row.flag("lasting")};
}

std::optional<ProviderRefusal> find_refusal(Database& db, const Needs& needs) {
  for (const std::int64_t class_id : db.integers("SELECT class FROM jq_refusal")) {
    if (needs_of_class(db, class_id) == needs) {
      return find_refusal(db, class_id);
    }
  }
  return std::nullopt;
}

void set_refusal(Writer& writer, const std::string& pool, std::int64_t class_id,
                 const std::optional<ProviderRefusal>& refusal) {
  const std::optional<ProviderRefusal> before = find_refusal(writer.db, class_id);
  if (refusal == before) {
    return;
  }
  writer.db.run("DELETE FROM jq_refusal WHERE class = :class", {{":class", class_id}});
  if (!refusal) {
    return;
  }
  writer.db.run(
      R"sql(
      INSERT INTO jq_refusal (class, detail, lasting)
      SELECT id, :detail, :lasting FROM jq_class WHERE id = :class)sql",
      {{":detail", refusal->detail}, {":lasting", refusal->lasting}, {":class", class_id}});
  if (!before || before->lasting != refusal->lasting) {
    writer.note("pool-trouble", std::format("pool {}: {}", pool, refusal->detail), std::nullopt);
  }
}

bool would_make_a_machine(Database& db, const PoolRecord& pool, const Needs& needs) {
  if (needs.pool != pool.spec.name || pool.state != PoolState::active || is_dial_in(pool.spec) ||
      explain_misfit(pool.spec, needs) ||
      find_refusal(db, needs).value_or(ProviderRefusal()).lasting) {
    return false;
  }
  if (!has_standing_hosts(pool.spec)) {
    return true;
  }
  int ranks = 0;
  std::size_t known_hosts = 0;
  for (const MachineRecord& machine : read_machines(db, pool.spec.name)) {
    known_hosts += machine.worker ? 1 : 0;
    ranks += machine.worker ? ranks_that_fit(needs, machine.worker->capacity) : 0;
  }
  return known_hosts < pool.spec.ssh.hosts.size() || ranks >= needs.processes();
}

}  // namespace jobq::store
