// Warm starts, for a registered job whose program takes long to load. Header-only, for Linux.
//
//   int main(int argc, char** argv) {
//     jobq::task::stay_warm(argc, argv);
//
// The first task leaves a copy of itself with its keeper, and the keeper has later tasks forked
// from that. The keeper's side is workers/keeper/warm_processes.hpp.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::task {
namespace detail::warm {

/// A packet from the keeper.
struct Message {
  std::vector<char> text;
  std::vector<int> descriptors;
};

/// Without descriptors if the keeper has hung up.
inline Message receive(int socket) {
  constexpr std::size_t most_descriptors = 253;
  const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC));
  Message message{.text = std::vector<char>(static_cast<std::size_t>(std::max<ssize_t>(size, 0)))};
  iovec text{.iov_base = message.text.data(), .iov_len = message.text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> control{};
  msghdr header{.msg_iov = &text,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  if (size > 0 && ::recvmsg(socket, &header, 0) == size && header.msg_controllen > 0 &&
      (header.msg_flags & MSG_CTRUNC) == 0) {
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    const std::size_t bytes = rights->cmsg_len - CMSG_LEN(0);
    message.descriptors.resize(bytes / sizeof(int));
    std::memcpy(message.descriptors.data(), CMSG_DATA(rights), bytes);
  }
  return message;
}

/// Of a run of strings that each end in a zero byte.
inline std::vector<char*> words_in(std::span<char> text) {
  std::vector<char*> words;
  for (std::size_t at = 0; at < text.size(); at += std::strlen(&text[at]) + 1) {
    words.push_back(&text[at]);
  }
  return words;
}

/// This process as exec made it.
class Origin {
 public:
  Origin() {
    std::string stat;
    std::getline(std::ifstream("/proc/self/stat"), stat, '\0');
    std::istringstream words(stat.substr(stat.rfind(')') + 1));
    std::string word;
    for (std::size_t field = 3; field < fields_.size() && words >> word; ++field) {
      fields_.at(field) = std::strtoull(word.c_str(), nullptr, 10);
    }
    ::prctl(PR_GET_NAME, name_.data());
    const std::vector<char*> given = words_in(environment());
    for (char** variable = environ; *variable != nullptr; ++variable) {
      if (std::ranges::find(given, *variable) == given.end()) {
        own_variables_.push_back(*variable);
      }
    }
  }

  /// Other threads would be missing from a fork, with whatever locks they hold.
  [[nodiscard]] bool can_fork() const { return fields_[20] == 1; }
  [[nodiscard]] const char* name() const { return name_.data(); }

  /// Those that the program or a library has set since.
  [[nodiscard]] const std::vector<char*>& own_variables() const { return own_variables_; }

  /// Makes /proc show these as the process's command line and environment. It needs no privilege.
  [[nodiscard]] bool show(const char* arguments, const char* variables, const char* end) const {
    const auto address = [](const void* place) { return reinterpret_cast<std::uintptr_t>(place); };
    const prctl_mm_map map{.start_code = fields_[26],
                           .end_code = fields_[27],
                           .start_data = fields_[45],
                           .end_data = fields_[46],
                           .start_brk = fields_[47],
                           .brk = address(::sbrk(0)),
                           .start_stack = fields_[28],
                           .arg_start = address(arguments),
                           .arg_end = address(variables),
                           .env_start = address(variables),
                           .env_end = address(end),
                           .exe_fd = ~0U};
    return ::prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map), 0) == 0;
  }

  /// Erases the first task's arguments, and those of its variables that are no longer set. The
  /// others stay, since a library may have kept what getenv gave it.
  void forget_first_task() const {
    const std::span<char> arguments = between(48, 49);
    std::ranges::fill(arguments.subspan(std::strlen(arguments.data())), '\0');
    for (char* variable : words_in(environment())) {
      char** kept = environ;
      while (*kept != nullptr && std::strcmp(*kept, variable) != 0) {
        ++kept;
      }
      if (*kept == nullptr) {
        std::memset(variable, 0, std::strlen(variable));
      }
    }
  }

 private:
  [[nodiscard]] std::span<char> between(std::size_t start, std::size_t end) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives these addresses as text.
    return {reinterpret_cast<char*>(fields_.at(start)), fields_.at(end) - fields_.at(start)};
  }
  [[nodiscard]] std::span<char> environment() const { return between(50, 51); }

  std::array<std::uint64_t, 52> fields_{};  ///< Of /proc/PID/stat, by their numbers in proc(5).
  std::array<char, 16> name_{};
  std::vector<char*> own_variables_;
};

/// Does to this process what the keeper does between fork and exec, and returns its arguments.
/// It exits if it cannot, on which the keeper makes a plain start.
///
/// The text is the number of arguments, the arguments and the variables, each ended by a zero byte.
/// The descriptors are the folder, a cgroup's list of processes, stdin, stdout, stderr, and any
/// that are to stay open.
inline std::span<char*> become(const Origin& origin, Message message) {
  const std::vector<int>& given = message.descriptors;
  if (given.size() < 5 || ::setpgid(0, 0) != 0 || ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
      ::fchdir(given[0]) != 0 || ::write(given[1], "0", 1) != 1) {
    ::_exit(1);
  }
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::dup2(given[2 + static_cast<std::size_t>(standard)], standard);
  }
  std::ranges::for_each(std::span(given).first(5), ::close);

  // Never freed, as they stand in for what exec puts on the stack.
  auto& text = *new std::vector<char>(std::move(message.text));
  auto& words = *new std::vector<char*>(words_in(text));
  const auto count = static_cast<std::ptrdiff_t>(std::strtoul(words.front(), nullptr, 10));
  const char* const end = text.data() + text.size();
  if (!origin.show(words[1], count + 1 < std::ssize(words) ? words.at(count + 1) : end, end)) {
    ::_exit(1);
  }
  words.insert(words.begin() + 1 + count, nullptr);
  words.push_back(nullptr);
  environ = words.data() + 2 + count;
  std::ranges::for_each(origin.own_variables(), ::putenv);
  return {words.data() + 1, static_cast<std::size_t>(count)};
}

/// The keeper takes this process for started once it has this, and else never will.
inline void introduce(int socket) {
  const int pid = ::getpid();
  if (::send(socket, &pid, sizeof(pid), MSG_NOSIGNAL) < 0) {
    ::_exit(1);
  }
}

/// Forks a child of the keeper, which is a subreaper and so adopts what a process between leaves.
/// The child calls `settle` and returns true. The caller returns false when it has, or has died.
template <typename Settle>
bool fork_for_keeper(const Settle& settle) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return false;
  }
  const auto await_hang_up = [](int end) {
    char nothing = 0;
    TEMP_FAILURE_RETRY(::recv(end, &nothing, 1, 0));
  };
  const pid_t between = ::fork();
  if (between == 0) {
    if (::fork() != 0) {
      ::_exit(0);
    }
    ::close(ends[0]);
    await_hang_up(ends[1]);  // A parent-death signal that was set earlier would go off.
    settle();
    ::close(ends[1]);
    return true;
  }
  ::close(ends[1]);
  if (between > 0) {
    TEMP_FAILURE_RETRY(::waitpid(between, nullptr, 0));
    ::shutdown(ends[0], SHUT_WR);
    await_hang_up(ends[0]);
  }
  ::close(ends[0]);
  return false;
}

/// The warm process. It returns only in the tasks that it forks, with their arguments. All that it
/// gets of a task is a socket, so no later one can find an earlier one's variables in its memory.
inline std::span<char*> serve(int keeper, const Origin& origin) {
  for (std::span<char*> arguments;;) {
    const Message request = receive(keeper);
    if (request.descriptors.empty()) {
      ::_exit(0);
    }
    const int line = request.descriptors.front();
    const bool is_task = fork_for_keeper([&] {
      ::close(keeper);
      arguments = become(origin, receive(line));
      ::prctl(PR_SET_NAME, origin.name());
      if (const char* const tracer = std::getenv("JQ_PTRACER")) {
        ::prctl(PR_SET_PTRACER, std::strtoul(tracer, nullptr, 10));
      }
      introduce(line);
    });
    ::close(line);
    if (is_task) {
      return arguments;
    }
  }
}

/// The keeper's offer to keep a copy of this process.
struct Offer {
  int socket = -1;
  std::vector<int> first_tasks_own;  ///< Descriptors that the copy must close.
};

inline std::optional<Offer> take_offer() {
  constexpr const char* name = "JQ_WARM_START";
  constexpr int known_version = 1;
  const char* const text = std::getenv(name);
  std::istringstream numbers(text == nullptr ? "" : text);
  ::unsetenv(name);
  int version = 0;
  Offer offer;
  numbers >> version >> offer.socket;
  for (int descriptor = 0; numbers >> descriptor;) {
    offer.first_tasks_own.push_back(descriptor);
  }
  // Under a script, this is not the process that the offer was made to.
  ucred keeper{};
  socklen_t size = sizeof(keeper);
  const bool is_for_us = version == known_version &&
                         ::getsockopt(offer.socket, SOL_SOCKET, SO_PEERCRED, &keeper, &size) == 0 &&
                         keeper.pid == ::getppid();
  return is_for_us ? std::optional(offer) : std::nullopt;
}

}  // namespace detail::warm

/// In a job whose description says `"warm": true`, later tasks begin by returning from this call,
/// with arguments, variables, folder and streams of their own. Elsewhere it does nothing.
///
/// Call it first in main: before anything reads the task's parameters, opens a file, seeds a
/// generator, starts a thread or touches a GPU.
inline void stay_warm(int& argc, char**& argv) {
  namespace warm = detail::warm;
  const std::optional<warm::Offer> offer = warm::take_offer();
  if (!offer) {
    return;
  }
  const warm::Origin origin;
  std::fflush(nullptr);
  const bool is_copy = origin.can_fork() && warm::fork_for_keeper([&] {
                         std::ranges::for_each(offer->first_tasks_own, ::close);
                         warm::become(origin, warm::receive(offer->socket));
                         origin.forget_first_task();
                         ::prctl(PR_SET_NAME, "jq-warm");
                         warm::introduce(offer->socket);
                       });
  if (is_copy) {
    const std::span<char*> arguments = warm::serve(offer->socket, origin);
    argc = static_cast<int>(arguments.size());
    argv = arguments.data();
  } else {
    ::close(offer->socket);
  }
}

}  // namespace jobq::task
