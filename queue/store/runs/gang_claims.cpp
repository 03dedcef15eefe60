#include "queue/store/runs/gang_claims.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/processes.hpp"
#include "queue/model/lease_watch.hpp"
#include "queue/store/runs/gangs.hpp"

namespace jobq::store {
namespace {

bool share_gpus(const WorkerRecord& one, const WorkerRecord& other) {
  const std::vector<Gpu>& gpus = one.capacity.gpus;
  return one.host == other.host && one.address == other.address &&
         one.process.boot_id == other.process.boot_id &&
         std::ranges::find_first_of(gpus, other.capacity.gpus, {}, &Gpu::id, &Gpu::id) !=
             gpus.end();
}

std::vector<WorkerRecord> partners_among(const Needs& needs, const WorkerRecord& worker,
                                         std::span<const WorkerRecord> others,
                                         const auto& is_eligible) {
  std::vector<WorkerRecord> partners;
  for (const WorkerRecord& other : others) {
    const auto is_rival = [&](const WorkerRecord& chosen) {
      return needs.gpu_millis > 0 && share_gpus(chosen, other);
    };
    if (other.state == WorkerState::live && could_ever_fit(needs, other.capacity) &&
        !is_rival(worker) && std::ranges::none_of(partners, is_rival) && is_eligible(other)) {
      partners.push_back(other);
    }
  }
  return partners;
}

}  // namespace

std::set<std::string> gpus_out_of_reach(const WorkerRecord& worker) {
  std::set<std::string> gpus = worker.unavailable_gpus;
  std::erase_if(gpus, [&](const std::string& gpu) { return worker.gpu_holders.contains(gpu); });
  return gpus;
}

bool is_ready(const WorkerRecord& worker, Instant now) {
  const Millis overdue = 2 * LeaseWatch::heartbeat(worker.lease) + std::chrono::seconds(1);
  return worker.sequence > 0 && worker.paused.empty() && now - worker.seen_at <= overdue &&
         !is_known_dead(worker.process);
}

std::vector<WorkerRecord> possible_partners(const Needs& needs, const WorkerRecord& worker,
                                            std::span<const WorkerRecord> others) {
  return partners_among(needs, worker, others, [](const WorkerRecord&) { return true; });
}

std::vector<WorkerRecord> ready_partners(const Needs& needs, const WorkerRecord& worker,
                                         std::span<const WorkerRecord> others, Instant now) {
  return partners_among(needs, worker, others,
                        [&](const WorkerRecord& other) { return is_ready(other, now); });
}

Room room_of(Database& db, const WorkerRecord& worker, Place place) {
  Room room(worker.capacity, allotments_of(db, worker.id), worker.unavailable_gpus);
  // Room that is kept for a task further back in line is ignored, so no two wait for each other.
  if (Rows row = db.query("SELECT * FROM jq_task WHERE id = :id AND state = 'ready'",
                          {{":id", worker.reserved_for}});
      row.next()) {
    const Place reserved{.priority = row.small("priority"), .task = row.integer("id")};
    if (reserved.is_ahead_of(place)) {
      room.reserve_ranks(reserved, needs_of_class(db, row.integer("class")));
    }
  }
  return room;
}

std::vector<Seat> seat_ranks(Database& db, Place place, const Needs& needs,
                             const WorkerRecord& worker, Room& room,
                             std::span<const WorkerRecord> partners) {
  std::vector workers{&worker};
  using GpusOfRanks = std::vector<std::vector<std::string>>;
  std::vector<GpusOfRanks> offers{Room(room).take_ranks(place, needs, needs.ranks)};
  std::vector free{static_cast<int>(offers[0].size())};
  for (const WorkerRecord& partner : partners) {
    if (free[0] > 0 && free[0] < needs.ranks) {
      workers.push_back(&partner);
      offers.push_back(room_of(db, partner, place).take_ranks(place, needs, needs.ranks));
      free.push_back(static_cast<int>(offers.back().size()));
    }
  }
  const std::vector<int> shares = spread_ranks(needs.ranks, free);
  if (shares.empty() || shares[0] == 0) {
    return {};
  }
  room.take_ranks(place, needs, shares[0]);

  std::vector<std::size_t> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    // All must be able to reach rank 0.
    return std::pair(is_loopback(workers[index]->address), workers[index]->id);
  });
  std::vector<Seat> seats;
  for (const std::size_t index : order) {
    for (int local_rank = 0; local_rank < shares[index]; ++local_rank) {
      seats.push_back({.worker = workers[index]->id,
                       .local_rank = local_rank,
                       .gpus = std::move(offers[index][local_rank])});
    }
  }
  return seats;
}

bool could_seat_ranks(const Needs& needs, const WorkerRecord& worker,
                      std::span<const WorkerRecord> partners) {
  int ranks = ranks_that_fit(needs, worker.capacity, gpus_out_of_reach(worker));
  for (const WorkerRecord& partner : partners) {
    ranks += ranks_that_fit(needs, partner.capacity, partner.unavailable_gpus);
  }
  return ranks >= needs.ranks;
}

}  // namespace jobq::store
