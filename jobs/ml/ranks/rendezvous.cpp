#include "jobs/ml/ranks/rendezvous.hpp"

#include <thread>
#include <vector>

#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "jobs/ml/error.hpp"
#include "jobs/ml/ranks/endpoint.hpp"

namespace jobq::ml {
namespace {

/// LibTorch's own waits back off by half a second or more, and cannot say who is missing.
bool poll(std::chrono::seconds timeout, const auto& condition) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

/// Left to itself, the store would listen on every interface. It has to only where other hosts
/// know this one by a name that means loopback here, as Debian's /etc/hosts has it.
int listen_for_ranks(const Membership& membership, const Endpoint& master) {
  const bool is_own_name =
      membership.master != master.address() && membership.master != "localhost";
  if (master.is_loopback() && is_own_name && membership.local_size < membership.size) {
    return Endpoint("0.0.0.0", membership.port).listen();
  }
  return master.listen();
}

c10::intrusive_ptr<c10d::Store> open_store(const Membership& membership, const Endpoint& master,
                                           std::chrono::seconds timeout) {
  c10d::TCPStoreOptions options{.port = membership.port, .waitWorkers = false, .timeout = timeout};
  if (membership.rank == 0) {
    options.isServer = true;
    options.masterListenFd = listen_for_ranks(membership, master);
  } else if (!poll(timeout, [&] { return master.accepts_connections(); })) {
    throw Error("rank 0 did not answer at ", master.address(), " port ", membership.port,
                " within ", timeout.count(), " s; see its log, and check for a firewall");
  }
  return c10::make_intrusive<c10d::TCPStore>(master.address(), options);
}

std::string key_of(int rank) {
  return concat("joined/", rank);
}

void await_ranks(c10d::Store& store, int size, std::chrono::seconds timeout) {
  std::vector<std::string> missing;
  const auto all_joined = [&] {
    missing.clear();
    for (int rank = 0; rank < size; ++rank) {
      if (!store.check({key_of(rank)})) {
        missing.push_back(concat("rank ", rank));
      }
    }
    return missing.empty();
  };
  if (!poll(timeout, all_joined)) {
    throw Error(listed(missing), " did not join within ", timeout.count(),
                " s; see the other ranks' logs, and check for a firewall");
  }
}

}  // namespace

Rendezvous meet(const Membership& membership, std::chrono::seconds timeout) {
  Endpoint master(membership.master, membership.port);
  const auto store = open_store(membership, master, timeout);
  store->set(key_of(membership.rank), master.address());
  await_ranks(*store, membership.size, timeout);
  // Ranks on rank 0's host learn from the others what its address is from outside.
  for (int rank = 0; rank < membership.size && master.is_loopback(); ++rank) {
    master = Endpoint(store->get_to_str(key_of(rank)), membership.port);
  }
  return {.store = store, .own_address = master.own_address()};
}

}  // namespace jobq::ml
