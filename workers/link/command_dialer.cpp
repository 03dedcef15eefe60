#include <optional>
#include <utility>

#include "queue/protocol/channel.hpp"
#include "queue/protocol/remote_shell.hpp"
#include "workers/link/child_process.hpp"
#include "workers/link/dialer.hpp"

namespace jobq::workers {
namespace {

class CommandDialer final : public Dialer {
 public:
  explicit CommandDialer(std::vector<std::string> command) : command_(std::move(command)) {}

  Duplex dial(const Flag& /*cancelled*/) override {
    SocketPair sockets;
    carrier_.emplace(command_, sockets.theirs, current_environment());
    return {.in = protocol::duplicate(sockets.ours.descriptor()), .out = std::move(sockets.ours)};
  }

  std::string hang_up() override {
    // If it is still running, what it has printed is a banner and not the reason.
    const bool has_failed = carrier_ && carrier_->wait(Millis(500)).value_or(0) != 0;
    std::string complaint = has_failed ? protocol::without_labels(carrier_->complaint()) : "";
    carrier_.reset();
    return complaint;
  }

 private:
  std::vector<std::string> command_;
  std::optional<ChildProcess> carrier_;
};

}  // namespace

std::unique_ptr<Dialer> command_dialer(std::vector<std::string> command) {
  return std::make_unique<CommandDialer>(std::move(command));
}

}  // namespace jobq::workers
