#include "workers/detached/detachment.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workers/link/child_process.hpp"

namespace jobq::workers {

std::optional<int> Detachment::fork() {
  SocketPair sockets;
  const pid_t background = ::fork();
  if (background < 0) {
    throw_errno("start", "a process");
  }
  if (background == 0) {
    ::setsid();
    foreground_ = std::move(sockets.theirs);
    return std::nullopt;
  }
  sockets.theirs = File();
  if (!sockets.ours.read_rest().empty()) {
    return 0;
  }
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(background, &status, 0));
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

void Detachment::settle(const fs::path& log) {
  if (!foreground_) {
    return;
  }
  std::error_code none_yet;
  fs::rename(log, log.string() + ".previous", none_yet);
  const File nothing = File::open("/dev/null", O_RDONLY);
  const File output = File::open(log, O_WRONLY | O_CREAT | O_APPEND);
  ::dup2(nothing.descriptor(), STDIN_FILENO);
  ::dup2(output.descriptor(), STDOUT_FILENO);
  ::dup2(output.descriptor(), STDERR_FILENO);
  std::exchange(foreground_, File()).write("settled");
}

}  // namespace jobq::workers
