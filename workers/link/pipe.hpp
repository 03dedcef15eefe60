#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "queue/protocol/conversation.hpp"
#include "workers/link/dialer.hpp"

namespace jobq::workers {

/// The worker's end of one pipe to `jq serve`. A thread of its own keeps it connected, and other
/// threads take turns on it in the order in which they came.
class Pipe {
  struct Connection;

 public:
  struct Received {
    protocol::Message message;
    std::string payload;
  };

  /// Calls throw PipeError when the line is lost, and a Refusal as a UserError if it is final, else
  /// as a std::runtime_error.
  class Turn {
   public:
    /// Waits a moment for a line if there is none. After `stop`, it does not wait out a stalled
    /// one.
    explicit Turn(Pipe& pipe, std::stop_token stop = {});
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    void send(const protocol::Message& message, std::string_view payload = {});
    Received receive();

    template <typename Answer>
    Answer ask(const protocol::Message& question, std::string_view payload = {}) {
      send(question, payload);
      Received received = receive();
      if (!std::holds_alternative<Answer>(received.message)) {
        throw protocol::PipeError("the queue's answer does not fit the question");
      }
      return std::get<Answer>(std::move(received.message));
    }

   private:
    Pipe& pipe_;
    std::stop_token stop_;
    std::shared_ptr<Connection> connection_;
    /// An answer is still to come, which the next turn would take for its own.
    bool is_midway_ = false;
  };

  Pipe(std::unique_ptr<Dialer> dialer, protocol::Purpose purpose);
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  /// Waits for the first line. If it cannot be had, throws UserError, or goes on waiting if
  /// `is_patient`.
  protocol::Welcome await_welcome(bool is_patient);

  /// Raised by a Ring, and by each new line.
  [[nodiscard]] const Flag& bell() const { return bell_; }

  [[nodiscard]] bool is_connected();
  /// Whether a line has led to another queue than the first did.
  [[nodiscard]] bool is_queue_replaced();

  /// For good. Turns that are under way fail.
  void close();

 private:
  void keep_connected();
  void converse(Duplex line);
  void take_welcome(const protocol::Message& message);
  [[nodiscard]] bool is_usable() const;

  std::unique_ptr<Dialer> dialer_;
  protocol::Purpose purpose_;
  Flag bell_;
  Flag closed_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_closed_ = false;
  bool is_replaced_ = false;
  std::optional<protocol::Welcome> first_welcome_;
  std::shared_ptr<Connection> connection_;
  /// Why there is no line.
  std::string trouble_;
  std::int64_t next_ticket_ = 0;
  std::int64_t now_serving_ = 0;

  std::jthread thread_;
};

}  // namespace jobq::workers
