#include "clients/cli/remote/connection.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/errors.hpp"
#include "base/memory_file.hpp"
#include "base/socket_pair.hpp"

namespace jobq::cli::remote {
namespace {

/// Otherwise, under `jq list >&-`, the output would go to whatever took the place of stdout.
void fill_closed_streams() {
  File spare = File::open("/dev/null", O_RDONLY);
  while (spare.descriptor() <= STDERR_FILENO) {
    static_cast<void>(spare.release());
    spare = File::open("/dev/null", O_RDONLY);
  }
}

std::vector<std::string> answering_command(protocol::QueueAddress address,
                                           std::vector<std::string> words, bool on_terminal) {
  address.target.may_share_connection = true;
  words.emplace_back(answer_word);
  if (on_terminal) {
    words.emplace_back(terminal_word);
  }
  return address.jq(words);
}

}  // namespace

Connection::Connection(protocol::QueueAddress address, std::vector<std::string> words)
    : Connection(answering_command(std::move(address), std::move(words), false), command_silence) {}

Connection Connection::for_terminal(protocol::QueueAddress address) {
  return {answering_command(std::move(address), {}, true), terminal_silence};
}

Connection::Connection(const std::vector<std::string>& command, Millis longest_silence) {
  fill_closed_streams();
  errors_ = memory_file();
  SocketPair sockets;
  const int socket = sockets.theirs.descriptor();
  try {
    // Ctrl-C is passed on in the dialogue, so it must not end SSH.
    ssh_.emplace(command, Subprocess::Options{.descriptors = {socket, socket, errors_.descriptor()},
                                              .isolation = Subprocess::Isolation::own_session,
                                              .orphan_signal = SIGHUP});
  } catch (const UserError& error) {
    errors_.write(error.what());  // The dialogue breaks off at once, and failure() says why.
  }
  std::signal(SIGPIPE, SIG_IGN);
  File in = protocol::duplicate(sockets.ours.descriptor());
  dialogue_ = std::make_shared<Dialogue>(std::move(in), std::move(sockets.ours), longest_silence);
}

Connection::Failure Connection::failure() const {
  const auto end = ssh_ ? ssh_->wait(std::chrono::seconds(5)) : std::nullopt;
  const bool has_exited = end && end->status > 0 && end->status < 128;
  constexpr std::int64_t most = 4000;
  return {.status = has_exited ? end->status : protocol::ssh_failed,
          .complaint =
              protocol::without_labels(errors_.read_at(std::max(errors_.size() - most, 0L), most))};
}

}  // namespace jobq::cli::remote
