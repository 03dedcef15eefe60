#include "workers/host/machine.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <sstream>

#include "base/file.hpp"
#include "workers/host/cgroup.hpp"

namespace jobq {
namespace {

int cpus_in_affinity() {
  // One cpu_set_t holds 1,024 CPUs, and the call fails on a kernel that allows for more.
  std::array<cpu_set_t, 8> mask{};
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    return static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
  }
  return CPU_COUNT_S(sizeof mask, mask.data());
}

std::string default_route_interface() {
  std::istringstream routes(read_file("/proc/net/route").value_or(""));
  std::string name;
  std::string destination;
  for (std::string rest; routes >> name >> destination && std::getline(routes, rest);) {
    if (destination == "00000000") {
      return name;
    }
  }
  return "";
}

}  // namespace

int usable_cpus() {
  const double cpus = cpus_in_affinity();
  const double quota = Cgroups::of_this_process().cpu_quota().value_or(cpus);
  return std::max(1, static_cast<int>(std::ceil(std::min(cpus, quota))));
}

std::int64_t usable_memory() {
  const std::int64_t installed = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  return std::min(installed, Cgroups::of_this_process().memory_limit().value_or(installed));
}

std::string host_address() {
  ifaddrs* first = nullptr;
  ::getifaddrs(&first);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, ::freeifaddrs);
  const std::string preferred = default_route_interface();
  std::string fallback;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING) {
      continue;
    }
    std::array<char, INET_ADDRSTRLEN> text{};
    ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr,
                text.data(), text.size());
    if (entry->ifa_name == preferred) {
      return text.data();
    }
    if (fallback.empty()) {
      fallback = text.data();
    }
  }
  return fallback.empty() ? "127.0.0.1" : fallback;
}

}  // namespace jobq
