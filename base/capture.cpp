#include "base/capture.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <format>
#include <system_error>
#include <thread>

#include "base/argv.hpp"
#include "base/memory_file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq {
namespace {

std::string content_of(const File& file) {
  constexpr std::int64_t most = 64 << 20;
  return file.read_at(0, static_cast<std::size_t>(std::min(file.size(), most)));
}

}  // namespace

Captured capture(std::vector<std::string> command, Millis limit, std::string_view input) {
  const File source = memory_file();
  source.write(input);
  ::lseek(source.descriptor(), 0, SEEK_SET);
  const File output = memory_file();
  const File errors = memory_file();
  const std::vector<char*> argv = argv_of(command);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, source.descriptor(), STDIN_FILENO);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return {.complaint = std::format("cannot run {}: {}", command[0],
                                     std::generic_category().message(error))};
  }

  int status = 0;
  const Millis deadline = system_clock().uptime() + limit;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    if (system_clock().uptime() > deadline) {
      ::kill(child, SIGKILL);  // And no wait: a process stuck in a driver cannot die.
      return {.complaint =
                  std::format("{} gave no answer in {}", command[0], format_duration(limit))};
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  const std::string complaint(trim(content_of(errors)));
  return {.succeeded = status == 0,
          .output = content_of(output),
          .complaint = complaint.empty() ? command[0] + " failed without a message" : complaint};
}

}  // namespace jobq
