#include "jobs/workflow/step/ports.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <system_error>

#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobq::step {
namespace {

/// By what a descriptor of the socket reads as in /proc.
std::map<std::string, int> listening_ports() {
  std::map<std::string, int> ports;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    for (const std::string& line : split(read_file(table).value_or(""), '\n')) {
      const std::vector<std::string> fields = nonempty_parts(line, ' ');
      if (fields.size() > 9 && fields[3] == "0A") {
        ports["socket:[" + fields[9] + "]"] = std::stoi(split(fields[1], ':').back(), nullptr, 16);
      }
    }
  }
  return ports;
}

}  // namespace

File reserve_port(int port) {
  // An abstract name belongs to the network namespace, as the port does, and goes with its holder.
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy("jobq-port-" + std::to_string(port), &address.sun_path[1]);
  File holder(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!holder) {
    throw_errno("set aside the port", std::to_string(port));
  }
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  return ::bind(holder.descriptor(), name, sizeof address) == 0 ? std::move(holder) : File();
}

bool is_listened_on(int port) {
  return std::ranges::any_of(listening_ports(),
                             [port](const auto& socket) { return socket.second == port; });
}

std::set<int> ports_of_descendants(pid_t ancestor) {
  const std::map<std::string, int> listening = listening_ports();
  std::set<int> ports;
  for (const pid_t pid : descendants_of({ancestor}, all_processes())) {
    std::error_code gone;
    for (fs::directory_iterator entry("/proc/" + std::to_string(pid) + "/fd", gone);
         entry != fs::directory_iterator(); entry.increment(gone)) {
      const auto socket = listening.find(fs::read_symlink(entry->path(), gone));
      if (socket != listening.end()) {
        ports.insert(socket->second);
      }
    }
  }
  return ports;
}

}  // namespace jobq::step
