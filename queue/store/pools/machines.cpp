#include "queue/store/pools/machines.hpp"

#include <algorithm>
#include <format>

#include "queue/store/runs/runs.hpp"

namespace jobq::store {
namespace {

double real(const Rows& row, int index) {
  const Rows::Cell cell = row.cell(index);
  return std::holds_alternative<double>(cell) ? std::get<double>(cell) : 0;
}

std::vector<WorkerId> workers_on(Database& db, MachineId machine) {
  return db.integers("SELECT id FROM jq_worker WHERE machine_id = :id AND state <> 'stopped'",
                     {{":id", machine}});
}

std::optional<Instant> last_work_on(Database& db, MachineId machine) {
  const auto time = db.integer("SELECT max(worked_at_ms) FROM jq_worker WHERE machine_id = :id",
                               {{":id", machine}});
  return time ? std::optional(Instant(Millis(*time))) : std::nullopt;
}

void read_work(Database& db, MachineRecord& machine) {
  const Bindings id = {{":id", machine.id}};
  if (const auto latest = db.integer("SELECT max(id) FROM jq_worker WHERE machine_id = :id", id)) {
    machine.worker = find_worker(db, *latest);
  }
  for (const WorkerId worker : workers_on(db, machine.id)) {
    std::ranges::move(allotments_of(db, worker), std::back_inserter(machine.runs));
  }
  machine.worked_at = last_work_on(db, machine.id);
  machine.grace = Millis(db.integer(R"sql(
      SELECT max(grace_ms) FROM jq_worker AS w
      CROSS JOIN jq_run AS r ON r.worker = w.id AND outcome IS NULL
      CROSS JOIN jq_task AS t ON t.id = r.task WHERE machine_id = :id)sql",
                                    id)
                             .value_or(0));
  machine.has_reclaimable_runs = db.exists(R"sql(
      SELECT 1 FROM jq_task AS t INDEXED BY jq_task_reclaimable
      CROSS JOIN jq_run AS r ON r.task = t.id AND r.attempt = t.attempt
      CROSS JOIN jq_worker AS w ON w.id = r.worker
      WHERE reclaimable AND t.state = 'ready' AND machine_id = :id)sql",
                                           id);
}

/// A task that waits for its children is not awaited: they may need the machine's place.
bool is_awaited(Database& db, const MachineRecord& machine, Instant until) {
  return !machine.runs.empty() || db.exists(R"sql(
      SELECT 1 FROM jq_task WHERE id = :task AND class = :class AND (state = 'ready' OR
        state = 'waiting' AND unmet = 0 AND live_children = 0 AND not_before_ms <= :until))sql",
                                            {{":task", machine.purpose.task},
                                             {":class", machine.purpose.class_id},
                                             {":until", until}});
}

void note(Writer& writer, std::string_view kind, const MachineRecord& machine,
          std::string_view what) {
  // Not filed under its task or worker, which would take it along when they are pruned.
  writer.note(kind, std::format("pool {}: {} {}", machine.pool, describe(machine), what),
              std::nullopt);
}

/// Moves what the present price has run up into `cost`.
void settle_cost(Writer& writer, MachineId machine) {
  writer.db.run(R"sql(
      UPDATE jq_machine
      SET cost = coalesce(cost, 0) + coalesce(price_per_hour, 0) * max(0, :now - priced_at_ms) / 3.6e6,
          priced_at_ms = :now
      WHERE id = :id)sql",
                {{":now", writer.now()}, {":id", machine}});
}

void drain_workers(Writer& writer, MachineId machine, bool drains) {
  writer.db.run(R"sql(
      UPDATE jq_worker
      SET state = CASE WHEN state = 'lost' THEN state ELSE :state END,
          was_draining = (:state = 'draining'), reserved_for = NULL
      WHERE machine_id = :id AND state <> 'stopped')sql",
                {{":state", drains ? WorkerState::draining : WorkerState::live}, {":id", machine}});
}

void dismiss_workers(Writer& writer, const MachineRecord& machine, const std::string& reason) {
  for (const WorkerId worker : workers_on(writer.db, machine.id)) {
    // Read again each time: the end of one rank may close others.
    for (auto open = open_runs_of(writer.db, worker); !open.empty();
         open = open_runs_of(writer.db, worker)) {
      close_run(writer, open.front().id,
                {.outcome = Outcome::stopped,
                 .error = std::format("its {} went: {}", describe(machine), reason)});
    }
    writer.db.run(
        "UPDATE jq_worker SET state = 'stopped', reserved_for = NULL, paused = NULL WHERE id = :id",
        {{":id", worker}});
    writer.wake_waiters = true;
  }
}

void tell_of_change(Writer& writer, const MachineRecord& machine, MachineState state,
                    const std::string& reason) {
  if (state == MachineState::running) {
    note(writer, "machine-ready", machine, "is ready");
  } else if (state == MachineState::resuming) {
    note(writer, "machine-resumed", machine, "is started again: " + reason);
  } else if (state == MachineState::destroyed) {
    Rows row = writer.db.query("SELECT cost FROM jq_machine WHERE id = :id", {{":id", machine.id}});
    const double cost = row.next() ? real(row, 0) : 0;
    note(
        writer, "machine-destroyed", machine,
        std::format("is gone{}: {}", cost > 0 ? ", and cost " + format_dollars(cost) : "", reason));
  } else if (reason != machine.reason) {
    note(writer, "machine-leaving", machine, "is leaving: " + reason);
  }
}

}  // namespace

std::vector<MachineRecord> read_machines(Database& db, const std::string& pool,
                                         Instant awaits_until) {
  std::vector<MachineRecord> machines;
  Rows row = db.query(R"sql(
      SELECT price_per_hour, traffic_cost, m.*, c.id AS known_class
      FROM jq_machine AS m LEFT JOIN jq_class AS c ON c.id = m.class
      WHERE m.pool = :pool AND destroyed_at_ms IS NULL ORDER BY m.id)sql",
                      {{":pool", pool}});
  while (row.next()) {
    MachineRecord machine{.id = row.integer("id"),
                          .pool = pool,
                          .state = row.named<MachineState>("state"),
                          .state_since = row.time("state_since_ms"),
                          .reason = row.text("reason"),
                          .trouble = row.text("trouble"),
                          .purpose = {.class_id = row.maybe(&Rows::integer, "known_class"),
                                      .ranks = row.small("ranks"),
                                      .task = row.maybe(&Rows::integer, "task")},
                          .outdated = row.flag("outdated"),
                          .particulars = {.instance = row.text("instance"),
                                          .host = row.text("host"),
                                          .description = row.text("description"),
                                          .price_per_hour = real(row, 0),
                                          .traffic_cost = real(row, 1),
                                          .was_listed = row.flag("was_listed")},
                          .ends_itself = row.maybe(&Rows::flag, "ends_itself"),
                          .keeps_files = row.flag("keeps_files")};
    if (machine.purpose.class_id) {
      machine.purpose.needs = needs_of_class(db, *machine.purpose.class_id);
    }
    read_work(db, machine);
    machine.is_awaited = machine.purpose.task && is_awaited(db, machine, awaits_until);
    machines.push_back(std::move(machine));
  }
  return machines;
}

MachineId request_machine(Store& store, const PoolSpec& pool, const MachinePurpose& purpose,
                          double price) {
  Writer writer(store);
  writer.db.run(R"sql(
      INSERT INTO jq_machine (pool, provider, state, class, ranks, task, price_per_hour, cost,
                              state_since_ms, priced_at_ms, created_at_ms)
      VALUES (:pool, :provider, 'requested', :class, :ranks, :task, :price, 0, :now, :now, :now))sql",
                {{":pool", pool.name},
                 {":provider", pool.provider},
                 {":class", purpose.class_id},
                 {":ranks", purpose.ranks},
                 {":task", purpose.task},
                 {":price", price},
                 {":now", writer.now()}});
  const MachineId id = writer.db.last_id();
  writer.commit();
  return id;
}

void withdraw_request(Writer& writer, MachineId machine) {
  writer.db.run("DELETE FROM jq_machine WHERE id = :id AND state = 'requested'",
                {{":id", machine}});
}

void note_stray(Store& store, const std::string& pool, const std::string& instance) {
  Writer writer(store);
  writer.note("machine-stray",
              std::format("pool {}: destroying {}, which has its label but is unknown to the queue",
                          pool, instance),
              std::nullopt);
  writer.commit();
}

void record_particulars(Store& store, const MachineRecord& machine, const Particulars& particulars,
                        bool is_queued) {
  Writer writer(store);
  const bool is_new = machine.state == MachineState::requested;
  if (!is_new) {
    settle_cost(writer, machine.id);  // A new one's price was a quote, and is simply replaced.
  }
  writer.db.run(R"sql(
      UPDATE jq_machine
      SET instance = :instance, host = :host, description = :description, price_per_hour = :price,
          cost = cost + :traffic_cost - traffic_cost, traffic_cost = :traffic_cost,
          was_listed = :was_listed
      WHERE id = :id)sql",
                {{":instance", particulars.instance},
                 {":host", null_if_empty(particulars.host)},
                 {":description", null_if_empty(particulars.description)},
                 {":price", particulars.price_per_hour},
                 {":traffic_cost", particulars.traffic_cost},
                 {":was_listed", particulars.was_listed},
                 {":id", machine.id}});
  writer.db.run(R"sql(
      UPDATE jq_machine SET state = :state, state_since_ms = :now
      WHERE id = :id AND state IN ('requested', 'queued', 'starting') AND state <> :state)sql",
                {{":state", is_queued ? MachineState::queued : MachineState::starting},
                 {":now", writer.now()},
                 {":id", machine.id}});
  if (is_new) {
    MachineRecord made = machine;
    made.particulars = particulars;
    const double price = particulars.price_per_hour;
    note(writer, "machine-created", made,
         std::format("is made{}: {}{}",
                     machine.purpose.task ? std::format(" for task {}", *machine.purpose.task) : "",
                     particulars.description,
                     price > 0 ? ", at " + format_dollars(price) + " an hour" : ""));
  }
  writer.commit();
}

void record_own_key(Store& store, const MachineRecord& machine, bool ends_itself) {
  Writer writer(store);
  writer.db.run("UPDATE jq_machine SET ends_itself = :ends_itself WHERE id = :id",
                {{":ends_itself", ends_itself}, {":id", machine.id}});
  if (!ends_itself) {
    note(writer, "machine-trouble", machine,
         "cannot end its own rental, as the provider refuses its key; it goes when 'jq pool run' "
         "stops, but keeps billing if this host sleeps or fails");
  }
  writer.commit();
}

void set_machine_trouble(Store& store, const MachineRecord& machine, const std::string& trouble) {
  Writer writer(store);
  writer.db.run("UPDATE jq_machine SET trouble = :trouble WHERE id = :id",
                {{":trouble", null_if_empty(trouble)}, {":id", machine.id}});
  // The same fault is often worded differently at each try.
  if (machine.trouble.empty() && machine.state != MachineState::queued) {
    note(writer, "machine-trouble", machine, "is in trouble: " + trouble);
  }
  writer.commit();
}

bool set_machine_state(Writer& writer, const MachineRecord& machine, MachineState state,
                       const std::string& reason) {
  const bool is_gone = state == MachineState::destroyed;
  if (writer.db.run(R"sql(
      UPDATE jq_machine
      SET state = :state, state_since_ms = :now, reason = :reason, destroyed_at_ms = :destroyed_at,
          trouble = CASE WHEN :destroyed_at IS NULL THEN trouble END
      WHERE id = :id AND state = :before)sql",
                    {{":state", state},
                     {":now", writer.now()},
                     {":reason", null_if_empty(reason)},
                     {":destroyed_at", is_gone ? SqlValue(writer.now()) : std::nullopt},
                     {":id", machine.id},
                     {":before", machine.state}}) == 0) {
    return false;
  }
  settle_cost(writer, machine.id);
  if (state >= MachineState::destroying) {
    dismiss_workers(writer, machine, reason);
  } else if (state >= MachineState::draining || machine.state == MachineState::draining) {
    drain_workers(writer, machine.id, state >= MachineState::draining);
  }
  tell_of_change(writer, machine, state, reason);
  writer.wake_workers = true;
  return true;
}

bool is_still_idle(Database& db, const MachineRecord& machine) {
  return last_work_on(db, machine.id) == machine.worked_at &&
         std::ranges::all_of(workers_on(db, machine.id),
                             [&](WorkerId worker) { return open_runs_of(db, worker).empty(); });
}

std::optional<TaskId> dedicated_task(Database& db, const WorkerRecord& worker) {
  return worker.machine
             ? db.integer("SELECT task FROM jq_machine WHERE id = :id", {{":id", worker.machine}})
             : std::nullopt;
}

std::vector<WorkerRecord> fellows_of(Database& db, const WorkerRecord& worker, TaskId task,
                                     std::span<const WorkerRecord> others) {
  const bool is_rented = db.exists("SELECT 1 FROM jq_pool WHERE name = :pool AND rented",
                                   {{":pool", worker.capacity.pool}});
  std::vector<WorkerRecord> fellows;
  std::ranges::copy_if(others, std::back_inserter(fellows), [&](const WorkerRecord& other) {
    return (!is_rented || other.machine == worker.machine) &&
           dedicated_task(db, other).value_or(task) == task;
  });
  return fellows;
}

std::string describe(const MachineRecord& machine) {
  const Particulars& known = machine.particulars;
  const std::string& name = known.instance.empty() ? known.host : known.instance;
  return std::format("machine {}{}", machine.id, name.empty() ? "" : " (" + name + ')');
}

}  // namespace jobq::store
