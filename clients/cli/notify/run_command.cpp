#include "clients/cli/notify/run_command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <format>
#include <tuple>

#include "base/memory_file.hpp"
#include "base/paths.hpp"
#include "base/subprocess.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq::cli {
namespace {

/// A pipe of which only the last bytes are kept, however much is written to it.
class PipeTail {
 public:
  PipeTail() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw_errno("make", "a pipe");
    }
    reader_ = File(ends[0]);
    writer = File(ends[1]);
  }

  /// Waits up to `limit` for more. True when the pipe has just ended.
  bool read(Millis limit) {
    pollfd watched{.fd = reader_.descriptor(), .events = POLLIN};
    if (::poll(&watched, 1, static_cast<int>(limit.count())) <= 0) {
      return false;
    }
    std::string buffer(1 << 16, '\0');
    const ssize_t count = ::read(reader_.descriptor(), buffer.data(), buffer.size());
    if (count <= 0) {
      reader_ = File();
      return true;
    }
    constexpr std::size_t most_kept = 500;
    text.append(buffer, 0, static_cast<std::size_t>(count));
    text.erase(0, text.size() - std::min(text.size(), most_kept));
    return false;
  }

  File writer;
  std::string text;

 private:
  File reader_;
};

/// Empty if the command succeeded.
std::string await_notify_command(const Subprocess& child, PipeTail& errors, Millis timeout,
                                 const std::function<bool()>& is_wanted) {
  constexpr Millis interval{100};
  const Millis start = system_clock().uptime();
  while (true) {
    // The end of the pipe is nearly always the command's, a moment before that can be seen.
    if (const auto end = child.wait(errors.read(interval) ? interval : Millis(0))) {
      errors.read(Millis(0));
      if (end->signal != 0) {
        return std::format("its command was killed by signal {}", end->signal);
      }
      return end->status == 0 ? "" : std::format("its command exited with {}", end->status);
    }
    if (system_clock().uptime() - start >= timeout || !is_wanted()) {
      ::killpg(child.pid(), SIGKILL);
      std::ignore = child.wait(std::chrono::seconds(1));
      return "its command was killed after " + format_duration(timeout);
    }
  }
}

}  // namespace

std::optional<store::DeliveryFailure> run_notify_command(const store::NotifyCommand& command,
                                                         const store::Notification& notification,
                                                         const std::function<bool()>& is_wanted) {
  ::umask(command.umask);
  // A rule outlives the project that it was added from, and few commands need their folder.
  if (::chdir(command.cwd.c_str()) != 0) {
    fs::current_path("/");
  }
  Environment environment = command.environment;
  environment["JQ_NOTIFY_TASK"] = std::to_string(notification.task);
  environment["JQ_NOTIFY_STATE"] = notification.state;
  std::vector<std::string> words = command.words;
  const std::optional<fs::path> program = find_program(words.at(0), environment);
  if (!program) {
    return store::DeliveryFailure{.error = "its program is gone, or is not executable"};
  }
  words[0] = *program;

  const File input = memory_file();
  input.write(printable(notification.row) + '\n');
  ::lseek(input.descriptor(), 0, SEEK_SET);
  PipeTail errors;
  std::string error;
  try {
    const Subprocess child(words,
                           {.descriptors = {input.descriptor(), -1, errors.writer.descriptor()},
                            .closes_others = true,
                            .environment = environment,
                            .isolation = Subprocess::Isolation::own_group,
                            .orphan_signal = SIGKILL});
    errors.writer = File();
    error = await_notify_command(child, errors, command.timeout, is_wanted);
  } catch (const UserError& failure) {
    error = failure.what();
  }
  if (error.empty()) {
    return std::nullopt;
  }
  return store::DeliveryFailure{.error = error, .stderr_tail = std::string(trim(errors.text))};
}

}  // namespace jobq::cli
