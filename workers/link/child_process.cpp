#include "workers/link/child_process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "base/quiet_thread.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq::workers {
namespace {

/// It cannot grow, so a far end that never stops complaining costs no memory.
File bounded_memory_file() {
  File file(::memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.descriptor(), 1 << 20) != 0 ||
      ::fcntl(file.descriptor(), F_ADD_SEALS, F_SEAL_GROW) != 0) {
    throw_errno("create", "a file in memory");
  }
  return file;
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, const File& socket,
                           const Environment& environment)
    : errors_(bounded_memory_file()),
      process_(command,
               {.descriptors = {socket.descriptor(), socket.descriptor(), errors_.descriptor()},
                .closes_others = true,
                .environment = environment,
                .isolation = Subprocess::Isolation::own_session,
                .orphan_signal = SIGKILL}),
      // A pidfd would save the thread, but clusters still run kernels that have none.
      waiter_(quiet_thread([this] {
        status_ = process_.wait().status;
        ended_.raise();
      })) {}

ChildProcess::~ChildProcess() {
  ::kill(-process_.pid(), SIGKILL);
}

std::optional<int> ChildProcess::wait(Millis limit) {
  return ended_.await(limit) ? std::optional(status_.load()) : std::nullopt;
}

void ChildProcess::interrupt() const {
  process_.signal(SIGINT);
}

std::string ChildProcess::complaint() const {
  constexpr std::int64_t most_bytes = 2000;
  constexpr std::size_t most_lines = 8;
  const std::int64_t written = ::lseek(errors_.descriptor(), 0, SEEK_CUR);
  const std::int64_t size = std::min(written, most_bytes);
  std::vector<std::string> lines;
  for (const std::string& line :
       split(errors_.read_at(written - size, static_cast<std::size_t>(size)), '\n')) {
    if (!trim(line).empty()) {
      lines.push_back(printable(trim(line)));
    }
  }
  if (lines.size() > most_lines) {
    lines.erase(lines.begin(), lines.end() - most_lines);
  }
  return join(lines, "\n");
}

}  // namespace jobq::workers
