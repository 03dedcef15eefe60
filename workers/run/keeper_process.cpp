#include "workers/run/keeper_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/socket_pair.hpp"
#include "base/subprocess.hpp"

namespace jobq::workers {

fs::path keeper_program() {
  return bin_folder() / "jq-keeper";
}

KeeperProcess KeeperProcess::start(const File& spool_lock) {
  SocketPair sockets;
  const File nothing = File::open("/dev/null", O_WRONLY);
  static_assert(keeper_socket == 0 && keeper_spool_lock == 3);
  try {
    // Ctrl-C at the worker's terminal, and a kill of its process group, must not reach the keeper.
    Subprocess keeper({keeper_program().string()},
                      {.descriptors = {sockets.theirs.descriptor(), nothing.descriptor(), -1,
                                       spool_lock.descriptor()},
                       .closes_others = true,
                       .isolation = Subprocess::Isolation::own_session});
    return {std::move(sockets.ours), keeper.release()};
  } catch (const UserError& error) {
    throw std::runtime_error(error.what());  // A UserError would be held against the task.
  }
}

void KeeperProcess::reap() const {
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

}  // namespace jobq::workers
