#include "tests/unit/simulation/bad_line.hpp"

#include <stdexcept>
#include <utility>

#include "base/processes.hpp"

namespace jobq::simulation {

WorkerId BadLine::join(const protocol::Hello& hello, std::optional<MachineId> machine) {
  connection_ = std::make_shared<store::Exchange>(stage_.store);
  return stage_.exchanges.join(*connection_, hello, machine);
}

protocol::Reply BadLine::exchange(const protocol::Request& request) {
  std::optional<protocol::Reply> reply;
  try {
    if (!request.sequence) {
      stage_.meanwhile();  // A recovery makes all its calls within one step of its host's.
    }
    if (!is_cut()) {
      reply = send({.request = request, .connection = connection_});
    }
  } catch (const std::runtime_error& error) {
    throw Breach(error.what());  // The worker would only try again.
  }
  if (reply && stage_.strikes(8)) {
    stage_.referee.saw("lost reply");
    reply.reset();
  }
  if (!reply) {
    throw std::runtime_error("the line is down");
  }
  // No simulated worker has a process to look for, but one of an earlier boot is known to be dead.
  for (protocol::Peer& peer : reply->peers) {
    if (stage_.runs.is_gone(peer.id)) {
      peer.process = {.machine = own_identity().machine, .boot_id = "earlier"};
    }
  }
  return std::move(*reply);
}

std::optional<protocol::Reply> BadLine::send(const Letter& letter) {
  if (stage_.strikes(12)) {
    stage_.referee.saw("lost request");
    return std::nullopt;
  }
  const bool can_be_late = letter.request.sequence.has_value();
  if (can_be_late && stage_.strikes(12)) {
    late_.push_back(letter);
    return std::nullopt;
  }
  std::optional<protocol::Reply> reply = deliver(letter);
  if (stage_.strikes(10)) {
    const std::optional<protocol::Reply> second = deliver(letter);
    return second && !second->refused ? second : reply;
  }
  if (can_be_late && stage_.strikes(6)) {
    late_.push_back(letter);
  }
  return reply;
}

std::optional<protocol::Reply> BadLine::deliver(const Letter& letter) {
  return stage_.exchanges.exchange(*letter.connection, letter.request, stage_.failing_write());
}

void BadLine::deliver_late_request() {
  if (!late_.empty()) {
    std::swap(stage_.dice.pick(late_), late_.back());
    deliver(late_.back());
    late_.pop_back();
  }
}

}  // namespace jobq::simulation
