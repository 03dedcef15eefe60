#include "workers/keeper/warm_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>
#include <vector>

#include "base/processes.hpp"
#include "base/socket_pair.hpp"
#include "base/text.hpp"
#include "workers/host/cgroup.hpp"
#include "workers/host/warm_name.hpp"

namespace jobq::workers {
namespace {

constexpr int protocol_version = 1;
/// A fork takes milliseconds, but the copy may have been swapped out.
constexpr int fork_patience_ms = 5000;
/// What exec takes in one string. A task with more is left to it, to be started or refused.
constexpr std::size_t longest_message = 128 * 1024;

bool send(const File& socket, std::string text, const std::vector<int>& descriptors) {
  const std::size_t bytes = descriptors.size() * sizeof(int);
  std::vector<cmsghdr> control(CMSG_SPACE(bytes) / sizeof(cmsghdr) + 1);
  control[0] = {.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(control.data() + 1, descriptors.data(), bytes);
  iovec body{.iov_base = text.data(), .iov_len = text.size()};
  const msghdr header{.msg_iov = &body,
                      .msg_iovlen = 1,
                      .msg_control = control.data(),
                      .msg_controllen = CMSG_SPACE(bytes)};
  return text.size() < longest_message &&
         ::sendmsg(socket.descriptor(), &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/// Tells a process what to become, and in which folder.
bool send_identity(const File& socket, const std::vector<std::string>& command,
                   const Environment& environment, const char* folder,
                   const TaskDescriptors& descriptors) {
  const File place(::open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
  const File empty = File::open("/dev/null", O_RDONLY);
  const File sink = File::open("/dev/null", O_WRONLY);
  const auto or_sink = [&](int given) { return given >= 0 ? given : sink.descriptor(); };
  std::vector<int> all = {place.descriptor(), or_sink(descriptors.cgroup), empty.descriptor(),
                          or_sink(descriptors.output), or_sink(descriptors.errors)};
  all.insert(all.end(), descriptors.inherited.begin(), descriptors.inherited.end());
  const std::string zero(1, '\0');
  return send(socket,
              std::to_string(command.size()) + zero + join(command, zero) + zero +
                  pack_environment(environment),
              all);
}

std::optional<int> receive_pid(const File& socket) {
  int pid = 0;
  return ::recv(socket.descriptor(), &pid, sizeof(pid), MSG_DONTWAIT) == sizeof(pid)
             ? std::optional(pid)
             : std::nullopt;
}

/// Returns POLLIN and POLLHUP, as they apply.
int await(const File& socket, int timeout_ms) {
  pollfd watched{.fd = socket.descriptor(), .events = POLLIN};
  TEMP_FAILURE_RETRY(::poll(&watched, 1, timeout_ms));
  return watched.revents;
}

/// Where a process writes to leave its task's cgroup for the keeper's.
File own_cgroup() {
  const fs::path folder = Cgroups::of_this_process().unified_folder().value_or("/dev/null");
  return File(::open((folder / "cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
}

/// One that has been replaced since it was loaded has " (deleted)" after its name.
std::vector<std::string> loaded_code(int pid) {
  std::vector<std::string> files;
  for (const std::string& mapping : split(read_process_file(pid, "maps"), '\n')) {
    const std::size_t path = mapping.find('/');
    if (path != std::string::npos && mapping.find(" r-xp ") < path) {
      files.push_back(mapping.substr(path));
    }
  }
  return files;
}

}  // namespace

WarmProcess::WarmProcess(const RunOrder& order, TaskDescriptors descriptors, fs::path program,
                         const Environment& shared, const std::vector<std::string>& loader)
    : program_(std::move(program)), code_{{program_, version_of(program_)}} {
  SocketPair sockets(SOCK_SEQPACKET);
  const File way_out = descriptors.cgroup >= 0 ? own_cgroup() : File();
  const SocketPair line(SOCK_SEQPACKET);
  RunOrder offering = order;
  if ((descriptors.cgroup < 0 || way_out) &&
      (loader.empty() || send_identity(line.ours, order.command, order.environment, ".", {})) &&
      send_identity(sockets.ours, {std::string(warm_process_name), program_}, shared, "/",
                    {.cgroup = way_out.descriptor()})) {
    if (!loader.empty()) {
      offering.command = loader;
      offering.environment = shared;
      descriptors.inherited.insert(descriptors.inherited.begin(), line.theirs.descriptor());
    }
    std::string& offer = offering.environment["JQ_WARM_START"];
    offer = std::to_string(protocol_version) + " " + std::to_string(sockets.theirs.descriptor());
    for (const int descriptor : descriptors.inherited) {
      offer += " " + std::to_string(descriptor);
    }
    descriptors.inherited.push_back(sockets.theirs.descriptor());
  }
  first_task_ = launch(offering, descriptors);
  socket_ = std::move(sockets.ours);
}

WarmProcess::~WarmProcess() {
  // Its socket closes before it can be reaped, so while that is open, the pid is still its own.
  if (pid_ != 0 && (await(socket_, 0) & POLLHUP) == 0) {
    ::kill(pid_, SIGKILL);
  }
}

WarmProcess::FileVersion WarmProcess::version_of(const fs::path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

bool WarmProcess::check() {
  const int news = await(socket_, 0);
  if ((news & POLLHUP) != 0) {
    return false;
  }
  return pid_ != 0 || news == 0 || adopt(receive_pid(socket_).value_or(0));
}

bool WarmProcess::adopt(int pid) {
  // If the command is a script that ends in `exec`, a fork would leave the script out.
  if (process_status(pid).value_or(ProcessStatus{}).parent != ::getpid() ||
      version_of("/proc/" + std::to_string(pid) + "/exe") != code_.at(program_)) {
    return false;
  }
  pid_ = pid;
  for (const std::string& file : loaded_code(pid)) {
    if (code_.try_emplace(file, version_of(file)).first->second == FileVersion()) {
      return false;
    }
  }
  return true;
}

std::optional<int> WarmProcess::fork(const RunOrder& order,
                                     const TaskDescriptors& descriptors) const {
  for (const auto& [file, version] : code_) {
    if (version_of(file) != version) {
      return std::nullopt;
    }
  }
  SocketPair line(SOCK_SEQPACKET);
  if (pid_ == 0 || !send_identity(line.ours, order.command, order.environment, ".", descriptors) ||
      !send(socket_, "fork", {line.theirs.descriptor()})) {
    return std::nullopt;
  }
  line.theirs = File();
  await(line.ours, fork_patience_ms);
  // From here on a late fork fails to give its pid, and exits: the task cannot start twice.
  ::shutdown(line.ours.descriptor(), SHUT_RD);
  return receive_pid(line.ours);
}

}  // namespace jobq::workers
