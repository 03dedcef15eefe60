#include "queue/store/runs/exchange.hpp"

#include <algorithm>
#include <utility>

#include "base/units.hpp"
#include "queue/protocol/kept_files.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/runs/admission.hpp"
#include "queue/store/runs/claims.hpp"
#include "queue/store/runs/damage.hpp"
#include "queue/store/runs/data_claims.hpp"
#include "queue/store/runs/gangs.hpp"
#include "queue/store/runs/pending_work.hpp"
#include "queue/store/runs/probes.hpp"
#include "queue/store/runs/replies.hpp"
#include "queue/store/runs/reports.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/runs/samples.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/graph.hpp"

namespace jobq::store {
namespace {

void record_request(Writer& writer, WorkerRecord& worker, const protocol::Request& request) {
  for (const protocol::RunReport& report : request.runs) {
    try {
      record_report(writer, request.worker, report);
    } catch (const DamagedRowError& error) {
      fail_damaged_run(writer, report.id, error);
    }
    if (report.end && report.end->is_gpu_fault) {
      // The claims of this very exchange must pass that device by.
      worker.capacity = find_worker(writer.db, worker.id).value_or(worker).capacity;
    }
  }
  for (const protocol::Sample& sample : request.samples) {
    record_sample(writer, request.worker, sample);
  }
  for (const protocol::ProbeAnswer& answer : request.answers) {
    record_answer(writer, request.worker, answer);
  }
  for (const protocol::Notice& notice : request.notices) {
    if (notice.number > worker.notices) {
      writer.note(notice.kind, notice.detail, std::nullopt, worker.id);
      writer.db.run("UPDATE jq_worker SET notices = :number WHERE id = :id",
                    {{":number", notice.number}, {":id", worker.id}});
      if (notice.detail.find(protocol::kept_files_words) != std::string::npos) {
        writer.db.run("UPDATE jq_machine SET keeps_files = 1 WHERE id = :id",
                      {{":id", worker.machine}});
      }
    }
  }
}

std::vector<protocol::Stop> stale_runs(const protocol::Request& request,
                                       const std::vector<OpenRun>& open) {
  std::vector<protocol::Stop> stops;
  for (const protocol::RunReport& report : request.runs) {
    if (!report.end && std::ranges::count(open, report.id, &OpenRun::id) == 0) {
      stops.push_back({.id = report.id, .stale = true});
    }
  }
  return stops;
}

void send_start_again(Writer& writer, const RunId& run, protocol::Reply& reply) {
  try {
    reply.starts.push_back(describe_start(writer.db, run));
  } catch (const DamagedRowError& error) {
    fail_damaged_run(writer, run, error);
  }
}

/// What to do with a run that is to stop, and that the request does not list.
enum class Unlisted : std::uint8_t {
  /// The worker never got it.
  cancel,
  /// A repeat does not list the runs that its first reply started.
  leave,
  /// A dead worker may have finished it, so the one that speaks for it must be told of it.
  send
};

/// Compares what the worker holds with what it should hold.
protocol::Reply reconcile(Writer& writer, const protocol::Request& request, Unlisted unlisted) {
  protocol::Reply reply;
  const std::vector<OpenRun> open = open_runs_of(writer.db, request.worker);
  reply.stops = stale_runs(request, open);
  // Another worker may have allotted ranks on the room that stale runs still hold.
  const bool has_stale = !reply.stops.empty();
  for (const OpenRun& run : open) {
    const auto held = std::ranges::find(request.runs, run.id, &protocol::RunReport::id);
    const bool must_stop =
        run.cancelling || run.requeues || (run.stop_at && *run.stop_at <= writer.now());
    if (held == request.runs.end()) {
      if (must_stop && unlisted == Unlisted::cancel) {
        close_run(writer, run.id,
                  {.outcome = run.requeues ? Outcome::stopped : Outcome::cancelled});
      } else if ((!must_stop || unlisted == Unlisted::send) && (!run.has_ranks || !has_stale)) {
        send_start_again(writer, run.id, reply);
      }
    } else if (must_stop) {
      reply.stops.push_back({.id = run.id, .requeues = run.requeues});
    } else if (held->rank_status.ready && !held->pid) {
      if (std::optional<protocol::Launch> launch = describe_launch(writer.db, run.id)) {
        reply.launches.push_back(std::move(*launch));
      }
    }
  }
  return reply;
}

void add_probes(Writer& writer, const protocol::Request& request, protocol::Reply& reply) {
  if (std::ranges::any_of(request.runs,
                          [](const protocol::RunReport& run) { return run.pid && !run.end; })) {
    reply.probes = hand_out_probes(writer, request.worker);
  }
}

Claims claim_for(Writer& writer, WorkerRecord& worker, const protocol::Request& request,
                 const std::vector<protocol::Stop>& stops, Promises promises) {
  // A stale run holds CPUs and GPUs that the queue no longer counts.
  if (worker.state != WorkerState::live || !request.paused.empty() ||
      std::ranges::any_of(stops, &protocol::Stop::stale)) {
    return {};
  }
  worker.unavailable_gpus = request.unavailable_gpus;
  worker.gpu_holders = request.gpu_holders;
  return claim_tasks(writer, worker, std::move(promises));
}

void set_state(Writer& writer, WorkerId worker, WorkerState state) {
  writer.db.run(R"sql(
      UPDATE jq_worker
      SET state = :state, was_draining = (state = 'draining'), reserved_for = NULL, paused = NULL
      WHERE id = :id)sql",
                {{":state", state}, {":id", worker}});
  writer.wake_workers = true;
  writer.wake_waiters = true;
}

void leave(Writer& writer, const WorkerRecord& worker, bool has_died) {
  for (const OpenRun& run : open_runs_of(writer.db, worker.id)) {
    close_run(writer, run.id,
              {.outcome = has_died ? Outcome::lost : Outcome::stopped,
               .error = "its worker " + worker.name + (has_died ? " died" : " was stopped")});
  }
  if (worker.state == WorkerState::stopped || (has_died && worker.state == WorkerState::lost)) {
    return;
  }
  if (has_died) {
    writer.note("worker-lost", "its process is gone", std::nullopt, worker.id);
  }
  set_state(writer, worker.id, has_died ? WorkerState::lost : WorkerState::stopped);
}

enum class Watched : std::uint8_t { independent_workers, pool_workers };

/// Every exchange reads these, so it takes no more of each row than it needs.
std::vector<LeaseWatch::Sighting> sightings_of(Database& db, Watched watched, WorkerId except = 0) {
  std::vector<LeaseWatch::Sighting> sightings;
  for (Rows row = db.query(R"sql(
           SELECT id, sequence, lease_ms FROM jq_worker INDEXED BY jq_worker_by_state
           WHERE state IN ('live', 'draining') AND (machine_id IS NOT NULL) = :of_pools
             AND id <> :except)sql",
                           {{":of_pools", watched == Watched::pool_workers}, {":except", except}});
       row.next();) {
    sightings.push_back({.worker = row.integer("id"),
                         .sequence = row.integer("sequence"),
                         .lease = row.duration("lease_ms")});
  }
  return sightings;
}

void give_up_silent(Writer& writer, LeaseWatch& watch,
                    std::span<const LeaseWatch::Sighting> sightings) {
  for (const WorkerId id : watch.observe(writer.store().clock().uptime(), sightings)) {
    const WorkerRecord silent = find_worker(writer.db, id).value();
    const std::string why = "was silent for " + format_duration(silent.lease);
    writer.note("worker-lost", "it " + why, std::nullopt, id);
    const std::string files =
        has_own_storage(writer.store(), id)
            ? "; what it had not sent stays on " + silent.host + ", under refused/ among its copies"
            : "";
    give_up_runs_of(writer, id, "its worker " + silent.name + " " + why + files);
    set_state(writer, id, WorkerState::lost);
  }
}

void record_heartbeat(Writer& writer, const protocol::Request& request,
                      std::optional<TaskId> reserved_for) {
  writer.db.run(R"sql(
      UPDATE jq_worker
      SET sequence = :sequence, seen_at_ms = :now, paused = :paused,
          unavailable_gpus = :unavailable_gpus, gpu_holders = :gpu_holders,
          reserved_for = :reserved_for,
          reserved_at_ms = CASE WHEN reserved_for = :reserved_for THEN reserved_at_ms ELSE :now END
      WHERE id = :id)sql",
                {{":sequence", request.sequence},
                 {":now", writer.now()},
                 {":paused", null_if_empty(request.paused)},
                 {":unavailable_gpus", null_if_empty(join_ids(request.unavailable_gpus))},
                 {":gpu_holders", to_column(request.gpu_holders)},
                 {":reserved_for", reserved_for},
                 {":id", request.worker}});
}

/// Whether there may be something for another worker to start or stop.
bool has_news_for_others(Database& db, WorkerId worker) {
  return db.exists(R"sql(
      SELECT 1 FROM jq_task WHERE state = 'ready'
      UNION ALL SELECT 1 FROM jq_task WHERE not_before_ms IS NOT NULL
      UNION ALL SELECT 1 FROM jq_gang)sql") &&
         db.exists("SELECT 1 FROM jq_worker WHERE state IN ('live', 'draining') AND id <> :id",
                   {{":id", worker}});
}

bool is_idle(Store& store, const WorkerRecord& worker) {
  return open_runs_of(store.database(), worker.id).empty() &&
         !has_work_coming(store, worker, other_workers(store.database(), worker.id));
}

std::int64_t count_unstarted(Database& db) {
  return db.integer("SELECT sum(tasks) FROM jq_tally WHERE state IN ('held', 'waiting', 'ready')")
      .value();
}

/// A request that has been recorded already, and whose reply may have been lost.
protocol::Reply answer_repeat(Writer& writer, const WorkerRecord& worker,
                              const protocol::Request& request) {
  if (request.leaving) {
    leave(writer, worker, false);
    return {};
  }
  protocol::Reply reply = reconcile(writer, request, Unlisted::leave);
  add_probes(writer, request, reply);
  return reply;
}

/// Another worker delivers what this one left. It gets the starts of the open runs, and no new one.
protocol::Reply answer_for_dead(Writer& writer, WorkerRecord& worker,
                                const protocol::Request& request) {
  reopen_runs_of(writer, worker.id);
  // That counts as a heartbeat, since files that have to travel may need longer than a lease.
  writer.db.run(
      "UPDATE jq_worker SET sequence = sequence + 1 WHERE id = :id AND NOT shares_storage",
      {{":id", worker.id}});
  record_request(writer, worker, request);
  if (request.leaving) {
    leave(writer, worker, true);
    return {};
  }
  cancel_overdue(writer);
  return reconcile(writer, request, Unlisted::send);
}

}  // namespace

WorkerId Exchange::join(const protocol::Hello& hello, std::optional<MachineId> machine) {
  Writer writer(store_);
  // The reply to an earlier call may have been lost on its way down a pipe.
  if (!hello.home.empty()) {
    for (const WorkerRecord& known : present_workers(writer.db)) {
      if (known.home == hello.home && known.machine == machine && known.process == hello.process) {
        return known.id;
      }
    }
  }
  const Capacity& capacity = hello.capacity;
  writer.db.run(R"sql(
      INSERT INTO jq_worker (
        state, seen_at_ms, started_at_ms, lease_ms, name, host, address,
        machine, boot_id, pid_namespace, pid, process_start, machine_id, home, shares_storage,
        pool, cpus, memory, gpu_count, devices, labels, volumes)
      VALUES (
        coalesce((SELECT 'draining' FROM jq_machine WHERE id = :machine_id
                  AND state IN ('draining', 'retiring', 'destroying', 'destroyed')), 'live'),
        :now, :now, :lease, :name, :host, :address,
        :machine, :boot_id, :pid_namespace, :pid, :process_start, :machine_id, :home,
        :shares_storage,
        :pool, :cpus, :memory, :gpu_count, :devices, :labels, :volumes))sql",
                {{":now", writer.now()},
                 {":lease", hello.lease},
                 {":name", hello.name},
                 {":host", hello.host},
                 {":address", hello.address},
                 {":machine", hello.process.machine},
                 {":boot_id", hello.process.boot_id},
                 {":pid_namespace", hello.process.pid_namespace},
                 {":pid", hello.process.pid},
                 {":process_start", hello.process.start_time},
                 {":machine_id", machine},
                 {":home", hello.home},
                 {":shares_storage", hello.shares_storage},
                 {":pool", capacity.pool},
                 {":cpus", capacity.cpus},
                 {":memory", capacity.memory},
                 {":gpu_count", capacity.gpus.size()},
                 {":devices", to_column(capacity.gpus)},
                 {":labels", to_column(capacity.labels)},
                 {":volumes", to_column(capacity.volumes)}});
  const WorkerId id = writer.db.last_id();
  writer.wake_workers = true;  // So that they start to watch this one.
  writer.commit();
  return id;
}

protocol::Reply Exchange::exchange(const protocol::Request& request) {
  const auto call = [&] { return transact(request); };
  // Until its end is recorded, a task that filled the disk cannot be pruned.
  const bool ends_a_run = std::ranges::any_of(
      request.runs, [](const protocol::RunReport& run) { return run.end.has_value(); });
  return ends_a_run ? even_on_a_full_disk(store_, call) : call();
}

protocol::Reply Exchange::answer_fresh(Writer& writer, WorkerRecord& worker,
                                       const protocol::Request& request) {
  record_request(writer, worker, request);
  if (request.leaving) {
    leave(writer, worker, false);
    return {};
  }
  cancel_overdue(writer);
  review_gangs(writer, request);
  advance_delayed(writer);
  Promises promises = make_room(writer, request);
  protocol::Reply reply = reconcile(writer, request, Unlisted::cancel);
  add_probes(writer, request, reply);

  if (worker.state == WorkerState::lost) {
    writer.note("worker-back", "it is answering again", std::nullopt, worker.id);
    worker.state = worker.was_draining ? WorkerState::draining : WorkerState::live;
    set_state(writer, worker.id, worker.state);
  }
  give_up_silent(writer, watch_, sightings_of(writer.db, Watched::independent_workers, worker.id));

  record_data_copies(writer.db, worker, request.data_copies);
  Claims claims = claim_for(writer, worker, request, reply.stops, std::move(promises));
  std::ranges::move(claims.starts, std::back_inserter(reply.starts));
  if (claims.should_look_again) {
    reply.call_again_in = Millis(200);
  }
  reply.gpus_wanted = claims.gpus_wanted;
  reply.suitable_gpus = std::move(claims.suitable_gpus);
  record_heartbeat(writer, request, claims.reserved_for);
  if (request.drains_if_idle && is_idle(store_, worker)) {
    worker.state = WorkerState::draining;
    set_state(writer, worker.id, worker.state);
  }
  return reply;
}

protocol::Reply Exchange::transact(const protocol::Request& request) {
  Writer writer(store_);
  std::optional<WorkerRecord> worker = find_worker(writer.db, request.worker);
  if (!worker || (request.sequence && (*request.sequence < worker->sequence ||
                                       worker->state == WorkerState::stopped))) {
    return {.refused = true};
  }
  protocol::Reply reply;
  if (!request.sequence) {
    reply = answer_for_dead(writer, *worker, request);
  } else if (*request.sequence == worker->sequence) {
    reply = answer_repeat(writer, *worker, request);
  } else {
    reply = answer_fresh(writer, *worker, request);
  }
  if (request.leaving) {
    writer.commit();
    return reply;
  }

  reply.peers = peers_of(writer.db, *worker);
  reply.draining = worker->state == WorkerState::draining;
  const Millis next_call = time_to_next_call(writer.db, *worker, writer.now());
  reply.call_again_in =
      reply.call_again_in > Millis(0) ? std::min(reply.call_again_in, next_call) : next_call;
  reply.has_trash = writer.has_trash();
  writer.wake_workers = writer.wake_workers && has_news_for_others(writer.db, worker->id);
  writer.commit();

  if (request.until_idle) {
    const Snapshot snapshot(writer.db);  // It may take a while, so not under the write lock.
    reply.idle = is_idle(store_, *worker);
    reply.tasks_left = reply.idle ? count_unstarted(writer.db) : 0;
  }
  return reply;
}

void PoolWatch::look() {
  // Nearly always there is nothing to write, and the lock is left to others.
  if (watch_
          .observe(store_.clock().uptime(), sightings_of(store_.database(), Watched::pool_workers))
          .empty()) {
    return;
  }
  Writer writer(store_);
  give_up_silent(writer, watch_, sightings_of(writer.db, Watched::pool_workers));
  writer.commit();
}

}  // namespace jobq::store
