#include "workers/keeper/task_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace jobq::workers {
namespace {

constexpr std::size_t chunk_size = 65536;
/// Enough to reach back past the stack traces that follow an error of NCCL.
constexpr std::size_t stderr_kept = 32768;

TaskOutput::Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_errno("make", "a pipe");
  }
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {.read_end = File(ends[0]), .write_end = File(ends[1])};
}

/// A log that cannot be written is no reason to stop a week of training.
void despite_disk_errors(const auto& write) {
  try {
    write();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

TaskOutput::TaskOutput(storage::LogWriter log)
    : out(make_pipe()), errors(make_pipe()), log_(std::move(log)) {}

bool TaskOutput::pump(Pipe& pipe) {
  static std::array<char, chunk_size> buffer;
  if (!pipe.read_end) {
    return false;
  }
  const ssize_t count = ::read(pipe.read_end.descriptor(), buffer.data(), buffer.size());
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) {
      pipe.read_end = File();
    }
    return false;
  }
  const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
  bytes_carried_ += count;
  despite_disk_errors([&] { log_.write(bytes); });
  if (&pipe == &errors) {
    stderr_end_ += bytes;
    stderr_end_.erase(0, stderr_end_.size() - std::min(stderr_end_.size(), stderr_kept));
  }
  return true;
}

void TaskOutput::add_note(std::string_view text) {
  despite_disk_errors([&] { log_.write(text); });
}

void TaskOutput::finish() {
  // Bounded by the largest pipe, in case a process outside the task holds one and writes on.
  constexpr int most_chunks = (1 << 20) / chunk_size;
  for (Pipe* pipe : {&out, &errors}) {
    for (int chunks = 0; chunks < most_chunks && pump(*pipe); ++chunks) {
    }
  }
  despite_disk_errors([&] { log_.sync(); });
}

}  // namespace jobq::workers
