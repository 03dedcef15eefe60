#include "workers/mirror/transfers.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "queue/protocol/tree_sender.hpp"

namespace jobq::workers {

using namespace std::chrono_literals;

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) {
    throw std::runtime_error("the transfer was called off");
  }
}

class Transfers::Place {
 public:
  Place(Transfers& transfers, const std::stop_token& stop) : places_(transfers.places_) {
    while (!places_.try_acquire_for(100ms)) {
      throw_if_stopped(stop);
    }
  }
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { places_.release(); }

 private:
  std::counting_semaphore<>& places_;
};

// Each turn ends with a round trip in which nothing moves, so it should be as long as others can
// bear to wait.
void Transfers::learn(std::int64_t carried, Millis began) {
  const Millis took = system_clock().uptime() - began;
  const std::int64_t bytes = turn_bytes_;
  if (took > 1500ms) {
    turn_bytes_ = std::max(bytes / 2, protocol::piece_bytes);
  } else if (took < 700ms && carried >= bytes) {
    turn_bytes_ = std::min<std::int64_t>(bytes * (took < 100ms ? 4 : 2), 64 << 20);
  }
}

protocol::TreeReceiver Transfers::download(
    const protocol::Fetch& fetch,
    const std::function<protocol::TreeReceiver(protocol::Tree)>& receiver_for,
    const std::stop_token& stop) {
  const Place place(*this, stop);
  auto listing = Pipe::Turn(*pipe_, stop).ask<protocol::Listing>(fetch);
  protocol::TreeReceiver receiver = receiver_for(std::move(listing.tree));
  std::vector<protocol::Want> wants = receiver.wants();
  while (!receiver.has_all()) {
    throw_if_stopped(stop);
    Pipe::Turn turn(*pipe_, stop);
    const Millis began = system_clock().uptime();
    turn.send(protocol::SendMore{
        .parcel = fetch.parcel, .wants = std::exchange(wants, {}), .bytes = turn_bytes_});
    std::int64_t carried = 0;
    for (Pipe::Received next = turn.receive();
         std::holds_alternative<protocol::Piece>(next.message); next = turn.receive()) {
      receiver.take(std::get<protocol::Piece>(next.message), next.payload);
      carried += protocol::weight_of_piece(next.payload);
    }
    learn(carried, began);
  }
  receiver.finish();
  return receiver;
}

std::vector<std::string> Transfers::upload(const protocol::Parcel& parcel, const fs::path& folder,
                                           const protocol::Tree& tree,
                                           const std::stop_token& stop) {
  const Place place(*this, stop);
  auto wanted = Pipe::Turn(*pipe_, stop)
                    .ask<protocol::Wanted>(protocol::Deliver{.parcel = parcel, .tree = tree});
  protocol::TreeSender sender(folder, tree, std::move(wanted.wants));
  for (;;) {
    throw_if_stopped(stop);
    Pipe::Turn turn(*pipe_, stop);
    const Millis began = system_clock().uptime();
    turn.send(protocol::TakeMore{parcel});
    std::int64_t carried = 0;
    while (carried < turn_bytes_ && !sender.is_done()) {
      const auto [piece, bytes] = sender.next();
      turn.send(piece, bytes);
      carried += protocol::weight_of_piece(bytes);
    }
    auto done = turn.ask<protocol::Done>(protocol::Receipt{});
    if (sender.is_done()) {
      return std::move(done.left_out);
    }
    learn(carried, began);
  }
}

}  // namespace jobq::workers
