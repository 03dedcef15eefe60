#include "queue/intake/git_state.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ranges>

namespace jobq {
namespace {

constexpr Millis patience = std::chrono::seconds(5);

// Not Boost.Process: it is a shared library, which every start of jq would have to load.
std::optional<pid_t> start_git_status(const fs::path& folder, const File& output) {
  // Without the first option, `git status` takes the index's lock from under the user's own git.
  std::vector<std::string> words = {"git", "--no-optional-locks", "-C", folder, "status"};
  words.insert(words.end(),
               {"--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"});
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, output.descriptor(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, "git", &files, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  return error == 0 ? std::optional(pid) : std::nullopt;
}

/// Nullopt if the end does not come in time.
std::optional<std::string> read_in_time(const File& pipe) {
  const Millis deadline = system_clock().uptime() + patience;
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    pollfd readable{.fd = pipe.descriptor(), .events = POLLIN};
    const auto left = static_cast<int>((deadline - system_clock().uptime()).count());
    if (left <= 0 || TEMP_FAILURE_RETRY(::poll(&readable, 1, left)) <= 0) {
      return std::nullopt;
    }
    const ssize_t count = ::read(pipe.descriptor(), buffer.data(), buffer.size());
    if (count <= 0) {
      return text;
    }
    text.append(buffer.data(), count);
  }
}

std::optional<std::string> git_status(const fs::path& folder) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return std::nullopt;
  }
  const File pipe(ends[0]);
  const std::optional<pid_t> git = start_git_status(folder, File(ends[1]));
  if (!git) {
    return std::nullopt;
  }
  std::optional<std::string> text = read_in_time(pipe);
  if (!text) {
    ::kill(*git, SIGKILL);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(*git, &status, 0));
  return status == 0 ? text : std::nullopt;
}

}  // namespace

std::optional<fs::path> repository_root(fs::path folder) {
  for (std::error_code error; !fs::exists(folder / ".git", error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) {
      return std::nullopt;
    }
  }
  return folder;
}

std::optional<GitState> git_state(const fs::path& folder) {
  const std::string status = repository_root(folder) ? git_status(folder).value_or("") : "";
  constexpr std::string_view commit_header = "# branch.oid ";
  GitState state;
  for (const auto part : std::views::split(status, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (line.starts_with(commit_header) && !line.ends_with("(initial)")) {
      state.commit = line.substr(commit_header.size());
    }
    state.dirty = state.dirty || (!line.empty() && !line.starts_with('#'));
  }
  return state.commit.empty() ? std::nullopt : std::optional(state);
}

}  // namespace jobq
