#include "tests/unit/simulation/exchange_referee.hpp"

#include <algorithm>

namespace jobq::simulation {

WorkerId ExchangeReferee::join(store::Exchange& exchange, const protocol::Hello& hello,
                               std::optional<MachineId> machine) {
  const WorkerId id = exchange.join(hello, machine);
  const Caller caller{.lease = hello.lease, .heard_at = store_.clock().uptime()};
  require(callers_.emplace(id, caller).second, "a worker's id was used before");
  return id;
}

std::optional<protocol::Reply> ExchangeReferee::exchange(store::Exchange& exchange,
                                                         const protocol::Request& request,
                                                         int fail_at) {
  std::set<RunId> were_open;
  for (const protocol::RunReport& report : request.runs) {
    if (is_open(request.worker, report.id)) {
      were_open.insert(report.id);
    }
  }
  note_spawns(request);
  const std::int64_t writes_before = referee_.writes();
  protocol::Reply reply;
  if (!referee_.attempt([&] { reply = exchange.exchange(request); }, fail_at)) {
    excuse_joined_parts(request);
    return std::nullopt;
  }

  for (const protocol::Start& start : reply.starts) {
    runs_.note_sent(start, request.worker);
  }
  for (const protocol::RunReport& report : request.runs) {
    if (report.end && !reply.refused) {
      runs_.check_end(report.id, *report.end, were_open.contains(report.id));
      if (!request.sequence) {
        referee_.saw("run delivered for a dead worker");
      }
    }
  }
  Caller& caller = callers_.at(request.worker);
  if (!request.sequence) {
    require(runs_.is_gone(request.worker), "a worker that lives was taken for dead");
    caller.has_died = true;
  } else if (*request.sequence <= caller.sequence || caller.has_left) {
    const bool is_late = *request.sequence < caller.sequence || caller.has_left;
    referee_.saw(is_late ? "late request" : "repeated request");
    require(reply.refused || !is_late, "a late request was accepted");
    require(referee_.writes() == writes_before, "a replayed request changed something");
  } else {
    require(!reply.refused, "a new request was refused");
    caller.sequence = *request.sequence;
    caller.heard_at = store_.clock().uptime();
    caller.has_left = request.leaving;
    check_runs(request, reply, were_open);
  }
  if (request.sequence) {
    check_orders(request, reply);
    check_starts(reply);
  }
  return reply;
}

void ExchangeReferee::excuse_joined_parts(const protocol::Request& request) {
  // Parts may have been joined, in a folder that stays if they are never sent again.
  for (const protocol::RunReport& report : request.runs) {
    if (report.rank_status.ready && !report.events.empty()) {
      referee_.excuse_litter(report.id.task);
    }
  }
}

bool ExchangeReferee::is_open(WorkerId worker, const RunId& run) {
  return db_.exists(
      R"sql(
      SELECT 1 FROM sim_open
      WHERE task = :task AND attempt = :attempt AND rank = :rank AND worker = :worker)sql",
      run, {{":worker", worker}});
}

void ExchangeReferee::note_spawns(const protocol::Request& request) {
  for (const protocol::RunReport& report : request.runs) {
    if (report.end && report.end->outcome == Outcome::spawned) {
      db_.run("INSERT OR IGNORE INTO sim_spawn VALUES (:task, :attempt, :rank, :children)",
              report.id, {{":children", report.end->children.size()}});
    }
  }
}

void ExchangeReferee::check_recorded(const protocol::RunReport& report) {
  const auto require_recorded = [&](const store::SqlValue& mark) {
    require(db_.exists("SELECT 1 FROM sim_recorded WHERE mark = :mark", {{":mark", mark}}),
            "an acknowledged event was not recorded", report.id.task);
  };
  for (const protocol::TaskEvent& event : report.events) {
    if (const auto* measured = std::get_if<protocol::MetricsEvent>(&event.what)) {
      require_recorded(measured->metrics.begin()->second);
    } else if (const auto* saved = std::get_if<protocol::CheckpointEvent>(&event.what);
               saved != nullptr && saved->part == 0) {
      require_recorded(saved->path);
    }
  }
  if (report.end && report.end->outcome == Outcome::succeeded && !report.rank_status.ready) {
    require(db_.exists(R"sql(
            SELECT 1 FROM jq_task
            WHERE id = :id AND (state IN ('succeeded', 'cancelled') OR stop_reason IS NOT NULL))sql",
                       {{":id", report.id.task}}),
            "an acknowledged success was not recorded", report.id.task);
  }
}

void ExchangeReferee::check_runs(const protocol::Request& request, const protocol::Reply& reply,
                                 const std::set<RunId>& were_open) {
  for (const protocol::RunReport& report : request.runs) {
    const bool stays_open = is_open(request.worker, report.id);
    require(!report.end || !stays_open, "an acknowledged end was not recorded", report.id.task);
    if (were_open.contains(report.id)) {
      check_recorded(report);
    } else if (!stays_open && !report.end) {
      referee_.saw("stale run");
      require(std::ranges::any_of(
                  reply.stops,
                  [&](const protocol::Stop& stop) { return stop.id == report.id && stop.stale; }),
              "a stale run was not told to stop", report.id.task);
    }
  }
}

void ExchangeReferee::check_orders(const protocol::Request& request, const protocol::Reply& reply) {
  const auto holds = [&](const RunId& id) {
    return std::ranges::count(request.runs, id, &protocol::RunReport::id) > 0;
  };
  require(std::ranges::none_of(reply.starts, holds, &protocol::Start::id),
          "a run was given to a worker that has it");
  require(std::ranges::all_of(reply.launches, holds, &protocol::Launch::id) &&
              std::ranges::all_of(reply.stops, holds, &protocol::Stop::id),
          "a worker was told to launch or stop a run that it does not have");
}

void ExchangeReferee::check_starts(const protocol::Reply& reply) {
  const auto require_uncancelled = [&](TaskId task) {
    require(
        !db_.exists("SELECT 1 FROM sim_task WHERE task = :id AND is_cancelled", {{":id", task}}),
        "it was sent to a worker after its cancel", task);
  };
  for (const protocol::Launch& launch : reply.launches) {
    require_uncancelled(launch.id.task);
  }
  for (const protocol::Start& start : reply.starts) {
    const TaskId task = start.id.task;
    require_uncancelled(task);
    if (store::Rows latest = db_.query(R"sql(
            SELECT path FROM jq_checkpoint
            WHERE task = :task AND NOT discarded ORDER BY id DESC)sql",
                                       {{":task", task}});
        latest.next()) {
      referee_.saw("resume");
      require(start.checkpoint == latest.text("path"), "it does not get its latest checkpoint",
              task);
    }
    const auto give = [&](const std::string& path) {
      db_.run("INSERT INTO sim_given SELECT :task, :path WHERE :path <> ''",
              {{":task", task}, {":path", path}});
    };
    give(start.checkpoint);
    for (const Input& input : start.inputs) {
      give(input.checkpoint);
    }
  }
}

void ExchangeReferee::check_leases() {
  for (const WorkerId id : db_.integers("SELECT id FROM jq_worker WHERE state = 'lost'")) {
    const Caller& caller = callers_.at(id);
    require(caller.has_died || store_.clock().uptime() - caller.heard_at >= caller.lease,
            "a worker was given up before its lease was over");
  }
}

}  // namespace jobq::simulation
