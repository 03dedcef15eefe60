#include "queue/store/shared_rows.hpp"

#include <boost/hash2/fnv1a.hpp>

#include "queue/model/container_command.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {

std::int64_t class_id(Database& db, const Needs& needs, const Program& program) {
  const std::string gpu_job = needs.gpu_millis > 0 ? program.job : "";
  const std::string labels = to_column(needs_with_image(needs, program).labels);
  const std::string volumes = to_column(needs.volumes);
  const Bindings values = {{":pool", needs.pool},         {":cpus", needs.cpus},
                           {":memory", needs.memory},     {":gpu_millis", needs.gpu_millis},
                           {":gpu_type", needs.gpu_type}, {":labels", labels},
                           {":volumes", volumes},         {":ranks", needs.ranks},
                           {":gpu_job", gpu_job}};
  if (const auto id = db.integer(R"sql(
      SELECT id FROM jq_class
      WHERE (pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks, gpu_job)
          = (:pool, :cpus, :memory, :gpu_millis, :gpu_type, :labels, :volumes, :ranks, :gpu_job))sql",
                                 values)) {
    return *id;
  }
  db.run(R"sql(
      INSERT INTO jq_class (
        pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks, gpu_job)
      VALUES (:pool, :cpus, :memory, :gpu_millis, :gpu_type, :labels, :volumes, :ranks, :gpu_job))sql",
         values);
  return db.last_id();
}

std::int64_t environment_id(Database& db, const Environment& environment) {
  const std::string packed = pack_environment(environment);
  boost::hash2::fnv1a_64 checksum;
  checksum.update(packed.data(), packed.size());
  const Bindings values = {{":checksum", checksum.result()}, {":variables", Blob{packed}}};
  if (const auto id = db.integer(
          "SELECT id FROM jq_environment WHERE checksum = :checksum AND variables = :variables",
          values)) {
    return *id;
  }
  db.run("INSERT INTO jq_environment (checksum, variables) VALUES (:checksum, :variables)", values);
  return db.last_id();
}

std::optional<std::int64_t> extra_environment_id(Database& db, const Environment& environment) {
  return environment.empty() ? std::nullopt : std::optional(environment_id(db, environment));
}

Environment load_environment(Database& db, std::int64_t id) {
  Rows row = db.query("SELECT variables FROM jq_environment WHERE id = :id", {{":id", id}});
  return row.next() ? unpack_environment(row.text("variables")) : Environment();
}

std::int64_t gate_id(Database& db, std::string_view group) {
  return db.integer("SELECT id FROM jq_gate WHERE group_name = :group", {{":group", group}})
      .value_or(0);
}

void set_group_limit(Writer& writer, std::string_view group, int limit) {
  const Bindings values = {{":group", group}, {":limit", limit}};
  writer.wake_workers = true;
  if (writer.db.run("UPDATE jq_gate SET most_running = :limit WHERE group_name = :group", values) >
      0) {
    return;
  }
  writer.db.run("INSERT INTO jq_gate (group_name, most_running) VALUES (:group, :limit)", values);
  writer.db.run("UPDATE jq_task SET gate = :gate WHERE group_name = :group",
                {{":gate", writer.db.last_id()}, {":group", group}});
}

std::optional<std::int64_t> gate_room(Database& db, std::int64_t gate) {
  if (gate == 0) {
    return std::nullopt;
  }
  return db.integer(R"sql(
      SELECT most_running - (SELECT count(*) FROM jq_task AS t
                             WHERE t.group_name = g.group_name AND state = 'running')
      FROM jq_gate AS g WHERE id = :gate AND most_running > 0)sql",
                    {{":gate", gate}});
}

}  // namespace jobq::store
