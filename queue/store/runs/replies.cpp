#include "queue/store/runs/replies.hpp"

#include <algorithm>

#include "queue/model/lease_watch.hpp"
#include "queue/store/runs/claims.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/tasks/cancel.hpp"

namespace jobq::store {

/// If each looked at all the others in /proc, an idle host's work would grow with their square.
std::vector<protocol::Peer> peers_of(Database& db, const WorkerRecord& worker) {
  constexpr int watched_by_each = 4;
  std::vector<protocol::Peer> peers;
  for (const WorkerRecord& other : ring_neighbours(db, worker, watched_by_each)) {
    peers.push_back({.id = other.id, .process = other.process});
  }
  return peers;
}

Millis time_to_next_call(Database& db, const WorkerRecord& worker, Instant now) {
  // To watch a worker with a short lease, one has to look as often as it calls.
  const std::optional<std::int64_t> shortest = db.integer(R"sql(
      SELECT min(lease_ms) FROM jq_worker INDEXED BY jq_worker_by_state
      WHERE state IN ('live', 'draining') AND machine_id IS NULL)sql");
  Millis wait =
      LeaseWatch::heartbeat(shortest ? std::min(worker.lease, Millis(*shortest)) : worker.lease);
  if (const auto due = db.integer(R"sql(
          SELECT min(due) FROM (
            SELECT min(not_before_ms) AS due FROM jq_task WHERE not_before_ms IS NOT NULL
            UNION ALL SELECT stop_at_ms FROM jq_gang WHERE stop_at_ms > :now))sql",
                                  {{":now", now}})) {
    wait = std::clamp(Instant(Millis(*due)) - now, Millis(0), wait);
  }
  if (const std::optional<Instant> deadline = next_deadline(db)) {
    wait = std::clamp(*deadline - now, Millis(0), wait);
  }
  return wait;
}

std::optional<protocol::Reply> answer_without_writing(Store& store,
                                                      const protocol::Request& request) {
  if (!request.sequence || request.leaving || request.until_idle || !request.runs.empty() ||
      !request.notices.empty() || !request.samples.empty() || !request.answers.empty()) {
    return std::nullopt;
  }
  Database& db = store.database();
  const Snapshot snapshot(db);
  const std::optional<WorkerRecord> worker = find_worker(db, request.worker);
  if (!worker || worker->state != WorkerState::live || worker->sequence == 0 ||
      *request.sequence <= worker->sequence || worker->reserved_for ||
      worker->paused != request.paused || worker->unavailable_gpus != request.unavailable_gpus ||
      worker->gpu_holders != request.gpu_holders || !ready_heads(db, worker->capacity).empty() ||
      !open_runs_of(db, worker->id).empty()) {
    return std::nullopt;
  }
  const Instant now = store.clock().now();
  const Millis wait = time_to_next_call(db, *worker, now);
  const Millis silence = now - worker->seen_at;
  if (silence < Millis(0) || silence >= wait) {
    return std::nullopt;
  }
  return protocol::Reply{.peers = peers_of(db, *worker), .call_again_in = wait - silence};
}

}  // namespace jobq::store
