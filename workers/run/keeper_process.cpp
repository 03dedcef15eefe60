#include "workers/run/keeper_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/posix/bind_fd.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>

#include "base/installation.hpp"
#include "base/socket_pair.hpp"

namespace jobq {
namespace {

namespace process = boost::process::v2;

/// Keeps Ctrl-C at the worker's terminal, and a kill of its process group, from reaching the
/// keeper.
struct OwnSession {
  static process::error_code on_exec_setup(auto& /*launcher*/, const auto& /*program*/,
                                           const char* const*& /*arguments*/) {
    ::setsid();
    return {};
  }
};

}  // namespace

fs::path keeper_program() {
  return bin_folder() / "jq-keeper";
}

KeeperProcess KeeperProcess::start(const File& spool_lock) {
  SocketPair sockets;
  // Under another number, since binding a descriptor to its own would leave it close-on-exec.
  const File lock(::fcntl(spool_lock.descriptor(), F_DUPFD_CLOEXEC, keeper_spool_lock + 1));
  if (!lock) {
    throw_errno("start", keeper_program());
  }

  boost::asio::io_context context;
  process::error_code error;
  process::process keeper = process::default_process_launcher()(
      context, error, keeper_program().string(), std::vector<std::string>(),
      process::process_stdio{.in = sockets.theirs.descriptor(), .out = nullptr},
      process::posix::bind_fd(keeper_spool_lock, lock.descriptor()), OwnSession());
  if (error) {
    throw std::system_error(error.value(), std::generic_category(),
                            "cannot start '" + keeper_program().string() + "'");
  }
  const int pid = keeper.id();
  keeper.detach();
  return {std::move(sockets.ours), pid};
}

void KeeperProcess::reap() const {
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

}  // namespace jobq
