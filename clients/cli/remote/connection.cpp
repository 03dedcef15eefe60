#include "clients/cli/remote/connection.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "base/argv.hpp"
#include "base/socket_pair.hpp"
#include "base/terminal/console.hpp"

namespace jobq::remote {
namespace {

int become(std::vector<std::string> command) {
  const std::vector<char*> argv = argv_of(command);
  ::execvp(argv.front(), argv.data());
  print_to_stderr("cannot run " + command.front() + ": " + std::generic_category().message(errno));
  return ssh_failed;
}

/// Otherwise, under `jq list >&-`, the output would go to whatever took the place of stdout.
void fill_closed_streams() {
  File spare = File::open("/dev/null", O_RDONLY);
  while (spare.descriptor() <= STDERR_FILENO) {
    static_cast<void>(spare.release());
    spare = File::open("/dev/null", O_RDONLY);
  }
}

}  // namespace

Connection::Connection(QueueAddress address, std::vector<std::string> words) {
  fill_closed_streams();
  address.target.may_share_connection = true;
  words.emplace_back(answer_word);
  const std::vector<std::string> command = address.jq(words);
  errors_ = File(::memfd_create("ssh", MFD_CLOEXEC));
  if (!errors_) {
    throw_errno("connect to", address.text);
  }
  SocketPair sockets;
  ssh_.emplace(std::array<const File*, 3>{&sockets.theirs, &sockets.theirs, &errors_},
               [&] { return become(command); });
  std::signal(SIGPIPE, SIG_IGN);
  File in = duplicate(sockets.ours.descriptor());
  dialogue_ = std::make_shared<Dialogue>(std::move(in), std::move(sockets.ours));
}

Connection::Failure Connection::failure() const {
  const std::optional<Child::End> end = ssh_->wait(std::chrono::seconds(5));
  const bool has_exited = end && end->signal == 0 && end->status > 0 && end->status < 128;
  constexpr std::int64_t most = 4000;
  return {.status = has_exited ? end->status : ssh_failed,
          .complaint = without_labels(errors_.read_at(std::max(errors_.size() - most, 0L), most))};
}

}  // namespace jobq::remote
