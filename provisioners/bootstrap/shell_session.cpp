#include "provisioners/bootstrap/shell_session.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <format>

#include "base/text.hpp"
#include "base/units.hpp"
#include "workers/run/last_lines.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience = 60s;
constexpr std::size_t most_kept = 256 * 1024;
constexpr std::size_t most_lines = 10'000;

std::vector<std::string> with_line(std::vector<std::string> shell) {
  shell.emplace_back("exec sh");
  return shell;
}

}  // namespace

ShellSession::ShellSession(std::vector<std::string> shell, const Environment& environment,
                           std::string prelude, std::vector<int> interrupts)
    : process_(with_line(std::move(shell)), sockets_.theirs, environment),
      prelude_(std::move(prelude)),
      interrupts_(std::move(interrupts)) {
  sockets_.theirs = File();
}

std::vector<std::string> ShellSession::run(std::string_view script) {
  begin(script);
  return finish();
}

void ShellSession::begin(std::string_view script) {
  // After a failure the shell must not go on to read what was meant for the script.
  start(std::format("(\n{}\n) 2>&1; status=$?; echo; echo {} $status; [ $status = 0 ] || exit",
                    script, mark_));
}

File ShellSession::hand_over(std::string_view script) {
  start(std::string(script) + "; exit");
  return std::move(sockets_.ours);
}

// A shell reads ahead, so nothing may follow the commands until it says that it has parsed them.
void ShellSession::start(const std::string& commands) {
  received_.clear();
  const std::string text =
      std::format("{}\n{{ echo {}; {}\n}}\n", std::exchange(prelude_, ""), mark_, commands);
  send(text);
  while (!received_.ends_with(mark_ + "\n")) {
    if (!wait(POLLIN, 1)) {  // What follows the mark may be for another reader.
      throw_cut();
    }
  }
  received_.clear();
}

void ShellSession::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::send(sockets_.ours.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if ((errno != EAGAIN && errno != EINTR) || !wait(POLLIN | POLLOUT, 4096)) {
      finish();  // The script may have said why.
      throw_cut();
    }
  }
}

std::vector<std::string> ShellSession::finish() {
  const std::string end_mark = mark_ + " ";
  std::size_t end = 0;
  while ((end = received_.find(end_mark)) == std::string::npos ||
         received_.find('\n', end) == std::string::npos) {
    if (!wait(POLLIN, 4096)) {
      throw_cut();
    }
  }
  std::vector<std::string> lines = workers::last_lines(received_.substr(0, end), most_lines);
  const std::string status = first_line(received_.substr(end + end_mark.size()));
  if (status == "0") {
    return lines;
  }
  const std::string message = lines.empty()
                                  ? "a command failed there without a message"
                                  : join(workers::last_lines(join(lines, "\n"), 20), "\n");
  if (status == std::to_string(EX_CONFIG)) {
    throw HopelessError(message);
  }
  throw MachineError(message);
}

bool ShellSession::wait(short events, std::size_t most_to_read) {
  std::vector<pollfd> watched{{.fd = sockets_.ours.descriptor(), .events = events}};
  for (const int interrupt : interrupts_) {
    watched.push_back({.fd = interrupt, .events = POLLIN});
  }
  if (TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), patience.count())) == 0) {
    throw MachineError("it gave no sign of life for " + format_duration(patience));
  }
  if (std::any_of(watched.begin() + 1, watched.end(),
                  [](pollfd one) { return one.revents != 0; })) {
    throw Interrupted();
  }
  std::string bytes(most_to_read, '\0');
  const ssize_t count = ::recv(watched.front().fd, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count <= 0) {
    return count < 0 && (errno == EAGAIN || errno == EINTR);
  }
  received_.append(bytes, 0, static_cast<std::size_t>(count));
  if (received_.size() > 2 * most_kept) {
    received_.erase(0, most_kept);
  }
  return true;
}

void ShellSession::throw_cut() {
  process_.wait(2s);
  std::string why = process_.complaint();
  if (why.empty()) {
    why = join(workers::last_lines(received_, 3), "\n");  // As from nologin.
  }
  throw MachineError(why.empty() ? "the connection was closed" : why);
}

}  // namespace jobq::provisioners
