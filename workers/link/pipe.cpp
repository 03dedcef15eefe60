#include "workers/link/pipe.hpp"

#include <algorithm>
#include <deque>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/quiet_thread.hpp"
#include "queue/protocol/remote_shell.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis shortest_pause = 100ms;
constexpr Millis longest_pause = 5s;
constexpr Millis longest_pause_after_a_refusal = 5min;
constexpr Millis patience_for_a_line = 1s;
/// Bounds the memory of a download whose disk is slower than its network.
constexpr std::size_t most_unread = 8;

void throw_if_refused(const protocol::Message& message) {
  if (const auto* refusal = std::get_if<protocol::Refusal>(&message)) {
    if (refusal->is_final) {
      throw UserError(refusal->reason);
    }
    throw std::runtime_error(refusal->reason);
  }
}

}  // namespace

/// All but the channel is guarded by the pipe's mutex.
struct Pipe::Connection {
  explicit Connection(Duplex line) : channel(std::move(line.in), std::move(line.out)) {}

  void give_up() {
    is_lost = true;
    channel.hang_up();
  }

  protocol::Channel channel;
  std::deque<Received> unread;
  bool is_greeted = false;
  bool is_lost = false;
};

Pipe::Pipe(std::unique_ptr<Dialer> dialer, protocol::Purpose purpose)
    : dialer_(std::move(dialer)),
      purpose_(purpose),
      thread_(quiet_thread([this] { keep_connected(); })) {}

Pipe::~Pipe() {
  close();
}

void Pipe::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  closed_.raise();
  if (connection_) {
    connection_->give_up();
  }
  changed_.notify_all();
}

bool Pipe::is_connected() {
  const std::scoped_lock lock(mutex_);
  return is_usable();
}

bool Pipe::is_usable() const {
  return connection_ && connection_->is_greeted && !connection_->is_lost;
}

protocol::Welcome Pipe::await_welcome(bool is_patient) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return first_welcome_ || (!is_patient && !trouble_.empty()); });
  if (!first_welcome_) {
    throw UserError(trouble_);
  }
  return *first_welcome_;
}

void Pipe::keep_connected() {
  for (Millis pause{0}; !closed_.await(pause);) {
    std::string trouble = "a newer connection has come";
    try {
      converse(dialer_->dial(closed_));
    } catch (const std::runtime_error& error) {
      trouble = error.what();
    }
    std::unique_lock lock(mutex_);
    const bool had_worked = connection_ && connection_->is_greeted;
    if (connection_) {
      std::exchange(connection_, nullptr)->give_up();
      changed_.notify_all();
    }
    lock.unlock();
    const std::string complaint = dialer_->hang_up();
    lock.lock();
    trouble_ = complaint.empty() ? trouble : complaint;
    changed_.notify_all();
    if (!had_worked && protocol::is_refused_login(complaint)) {
      pause = std::clamp(2 * pause, longest_pause, longest_pause_after_a_refusal);
    } else if (dialer_->newer_line() < 0) {
      // Lines that come by themselves are paced by whoever sends them.
      pause = had_worked ? shortest_pause : std::clamp(2 * pause, shortest_pause, longest_pause);
    }
  }
}

void Pipe::converse(Duplex line) {
  const auto connection = std::make_shared<Connection>(std::move(line));
  {
    const std::scoped_lock lock(mutex_);
    if (is_closed_) {
      return;
    }
    connection_ = connection;
  }
  connection->channel.send(protocol::pack_message(
      protocol::Greeting{.version = std::string(jobq_version()), .purpose = purpose_}));
  while (std::optional<protocol::Frame> frame =
             connection->channel.receive_unless(dialer_->newer_line())) {
    protocol::Message message = protocol::unpack_message(frame->message);
    std::unique_lock lock(mutex_);
    if (!connection->is_greeted) {
      take_welcome(message);
      connection->is_greeted = true;
      bell_.raise();
    } else if (std::holds_alternative<protocol::Ring>(message)) {
      bell_.raise();
    } else {
      changed_.wait(lock,
                    [&] { return connection->unread.size() < most_unread || connection->is_lost; });
      connection->unread.push_back({std::move(message), std::move(frame->payload)});
    }
    changed_.notify_all();
  }
}

void Pipe::take_welcome(const protocol::Message& message) {
  throw_if_refused(message);
  const auto* welcome = std::get_if<protocol::Welcome>(&message);
  if (welcome == nullptr) {
    throw protocol::PipeError("the other end is not 'jq serve'");
  }
  if (!first_welcome_) {
    first_welcome_ = *welcome;
  }
  // Ids mean other workers and tasks there.
  if (welcome->queue_id != first_welcome_->queue_id) {
    is_replaced_ = true;
    throw protocol::PipeError("the queue has been replaced by another");
  }
}

bool Pipe::is_queue_replaced() {
  const std::scoped_lock lock(mutex_);
  return is_replaced_;
}

Pipe::Turn::Turn(Pipe& pipe, std::stop_token stop) : pipe_(pipe), stop_(std::move(stop)) {
  std::unique_lock lock(pipe.mutex_);
  pipe.changed_.wait_for(lock, patience_for_a_line,
                         [&] { return pipe.is_usable() || pipe.is_closed_; });
  if (!pipe.is_usable()) {
    throw protocol::PipeError("no connection to the queue" +
                              (pipe.trouble_.empty() ? " yet" : ": " + pipe.trouble_));
  }
  connection_ = pipe.connection_;
  const std::int64_t ticket = pipe.next_ticket_++;
  pipe.changed_.wait(lock, [&] { return pipe.now_serving_ == ticket; });
}

Pipe::Turn::~Turn() {
  const std::scoped_lock lock(pipe_.mutex_);
  if (is_midway_) {
    connection_->give_up();
  }
  ++pipe_.now_serving_;
  pipe_.changed_.notify_all();
}

void Pipe::Turn::send(const protocol::Message& message, std::string_view payload) {
  if (const std::scoped_lock lock(pipe_.mutex_); connection_->is_lost) {
    throw protocol::PipeError("the connection was lost");
  }
  is_midway_ = true;
  connection_->channel.send(protocol::pack_message(message), payload);
}

Pipe::Received Pipe::Turn::receive() {
  std::unique_lock lock(pipe_.mutex_);
  const auto has_news = [&] { return !connection_->unread.empty() || connection_->is_lost; };
  while (!pipe_.changed_.wait_for(lock, patience_for_a_line, has_news) && !stop_.stop_requested()) {
  }
  if (connection_->unread.empty()) {
    throw protocol::PipeError("the connection was lost");
  }
  Received received = std::move(connection_->unread.front());
  connection_->unread.pop_front();
  pipe_.changed_.notify_all();
  is_midway_ = std::holds_alternative<protocol::Piece>(received.message);
  throw_if_refused(received.message);
  return received;
}

}  // namespace jobq::workers
