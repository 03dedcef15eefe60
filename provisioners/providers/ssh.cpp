#include <algorithm>

#include "provisioners/providers/machine_files.hpp"
#include "provisioners/providers/table.hpp"
#include "queue/protocol/pool_hosts.hpp"

namespace jobq::provisioners {
namespace {

class SshProvisioner : public MachineFiles {
 public:
  explicit SshProvisioner(const ProvisionerContext& context)
      : MachineFiles(context), settings_(context.pool.ssh) {}

 private:
  /// A host to avoid is still better than none: the user named it, and trying it costs nothing.
  std::string host_for(const Order& order) override {
    std::vector<std::string> hosts = settings_.hosts;
    for (const Machine& other : list()) {
      std::erase(hosts, other.host);
    }
    if (hosts.empty()) {
      throw NoOfferError("all the pool's hosts are in use");
    }
    return *std::ranges::min_element(
        hosts, {}, [&](const std::string& host) { return std::ranges::count(order.avoid, host); });
  }

  [[nodiscard]] Machine machine(MachineId id, const std::string& host) const override {
    const protocol::SshTarget target = protocol::pool_target(settings_, host);
    return {.id = id,
            .instance = host,
            .host = host,
            .state = Machine::State::running,
            .offer = {.description = host},
            .access = Access{.shell = protocol::remote_shell(target)}};
  }

  SshSettings settings_;
};

}  // namespace

std::unique_ptr<Provisioner> make_ssh_provisioner(const ProvisionerContext& context) {
  return std::make_unique<SshProvisioner>(context);
}

}  // namespace jobq::provisioners
