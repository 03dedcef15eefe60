#include "clients/display/port_links.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <format>

#include "base/processes.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "clients/display/worker_host.hpp"
#include "queue/model/ports.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/history.hpp"

namespace jobq::display {
namespace {

std::string login_words(const protocol::SshTarget& target) {
  std::string words;
  for (const std::string& word : protocol::ssh_options(target)) {
    words += sh_word(word) + " ";
  }
  return words + sh_word(target.host);
}

std::string own_login_at(const std::string& host) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  ::getpwuid_r(::getuid(), &entry, text.data(), text.size(), &found);
  return sh_word(found ? std::format("{}@{}", found->pw_name, host) : host);
}

/// The port on which that one of the logins listens. It is not the server's own, which a laptop's
/// Jupyter or another task's tunnel may have, and it stays the same for as long as the task runs.
std::int64_t tunnel_port(const store::ViewRow& port, std::size_t login) {
  constexpr std::int64_t span = 3000;
  const std::int64_t own =
      ((port.integer("task") % span * 131) + (port.integer("rank") * 17) + port.integer("port")) %
      span;
  return 10000 + (span * static_cast<std::int64_t>(login)) + own;
}

/// Each `ssh` runs the next, since only the queue's host may have the keys and names of its pools.
/// With -t, Ctrl-C ends them all.
std::string tunnel_through(const Logins& logins, const store::ViewRow& port) {
  std::string line;
  std::int64_t to = port.integer("port");
  for (std::size_t index = logins.size(); index-- > 0;) {
    const std::int64_t from = tunnel_port(port, index);
    line = std::format("ssh {} -L {}:localhost:{} {}{}", line.empty() ? "-N" : "-t", from, to,
                       logins[index], line.empty() ? "" : " " + sh_word(line));
    to = from;
  }
  return line;
}

std::optional<store::WorkerRecord> worker_serving(store::Store& store, const store::ViewRow& port) {
  for (const store::ViewRow& run :
       store::read_ranks(store, port.integer("task"), port.small("attempt"))) {
    if (run.integer("rank") == port.integer("rank")) {
      return store::find_worker(store.database(), run.integer("worker"));
    }
  }
  return std::nullopt;
}

bool is_rented(store::Store& store, const store::WorkerRecord& worker) {
  const std::optional<store::PoolRecord> pool =
      store::find_pool(store.database(), worker.capacity.pool);
  return worker.machine && pool && pool->spec.is_rented;
}

}  // namespace

Logins users_logins(const Environment& environment) {
  if (const std::string told = value_of(environment, logins_variable); !told.empty()) {
    return split(told, '\n');
  }
  // The client's address and port, and ours. This address has worked, which our name may not.
  const std::vector<std::string> ends = split(value_of(environment, "SSH_CONNECTION"), ' ');
  if (ends.size() != 4) {
    return {};
  }
  return {(ends[3] == "22" ? "" : "-p " + sh_word(ends[3]) + " ") + own_login_at(ends[2])};
}

std::string logins_through(const protocol::SshTarget& target, const Environment& environment) {
  Logins logins = users_logins(environment);
  logins.push_back(login_words(target));
  return join(logins, "\n");
}

Logins likely_logins(const Environment& environment) {
  const Logins known = users_logins(environment);
  return known.empty() ? Logins{own_login_at(host_name())} : known;
}

PortLink link_to_port(store::Store& store, const store::ViewRow& port, Logins logins) {
  const std::optional<store::WorkerRecord> worker = worker_serving(store, port);
  // The queue keeps no address of a rented machine's sshd, and its own is a container's.
  if (!worker || is_rented(store, *worker)) {
    return {};
  }
  const std::string& address = worker->address;
  std::string network_url = port_url(address, port.integer("port"));
  if (const std::optional<protocol::SshTarget> login = pool_login(store, *worker)) {
    logins.push_back(login_words(*login));
  } else if (!is_on_this_host(*worker)) {
    if (network_url.empty() || address.starts_with('-')) {
      return {};
    }
    logins.push_back(address);
  }
  const bool is_loopback =
      address.starts_with("127.") || address == "::1" || address == "localhost";
  return {
      .url = port_url("localhost", logins.empty() ? port.integer("port") : tunnel_port(port, 0)),
      .tunnel = tunnel_through(logins, port),
      .network_url = is_loopback ? "" : std::move(network_url)};
}

}  // namespace jobq::display
