#include <algorithm>

#include "base/command_line/arguments.hpp"
#include "provisioners/provisioner.hpp"
#include "queue/protocol/remote_shell.hpp"

namespace jobq {
namespace {

/// A machine is a file, named by its id, that holds one of the pool's hosts. Nothing here connects,
/// so a dead host delays no other: each machine's MachineConnection does that.
class SshProvisioner : public Provisioner {
 public:
  explicit SshProvisioner(const ProvisionerContext& context)
      : settings_(context.pool.ssh), folder_(context.folder / "ssh") {}

  Offer quote(const Order& order) override { return {.description = free_host(order)}; }

  Machine create(const Order& order) override {
    Machine made = machine(order.id, free_host(order));
    create_folders_durably(folder_);
    replace_file(folder_ / std::to_string(order.id), made.host);
    return made;
  }

  std::vector<Machine> list() override {
    std::vector<Machine> machines;
    if (!fs::exists(folder_)) {
      return machines;
    }
    for (const fs::path& file : fs::directory_iterator(folder_)) {
      const std::optional<MachineId> id = read_integer(file.filename().string());
      if (const std::optional<std::string> host = id ? read_file(file) : std::nullopt) {
        machines.push_back(machine(*id, *host));
      }
    }
    return machines;
  }

  void destroy(const Machine& gone) override { fs::remove(folder_ / std::to_string(gone.id)); }

 private:
  /// A host to avoid is still better than none: the user named it, and trying it costs nothing.
  std::string free_host(const Order& order) {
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

  [[nodiscard]] Machine machine(MachineId id, const std::string& host) const {
    SshTarget target = parse_ssh_target(host);
    target.config = settings_.config;
    target.transport = settings_.transport;
    return {.id = id,
            .instance = host,
            .host = host,
            .state = Machine::State::running,
            .offer = {.description = host},
            .access = Access{.shell = remote_shell(target)}};
  }

  SshSettings settings_;
  fs::path folder_;
};

}  // namespace

std::unique_ptr<Provisioner> make_ssh_provisioner(const ProvisionerContext& context) {
  return std::make_unique<SshProvisioner>(context);
}

}  // namespace jobq
