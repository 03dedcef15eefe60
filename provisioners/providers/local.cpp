#include <format>

#include "base/processes.hpp"
#include "provisioners/providers/machine_files.hpp"
#include "provisioners/providers/table.hpp"

namespace jobq::provisioners {
namespace {

class LocalProvisioner : public MachineFiles {
 public:
  using MachineFiles::MachineFiles;

 private:
  std::string host_for(const Order& /*order*/) override { return ""; }

  [[nodiscard]] Machine machine(MachineId id, const std::string& /*host*/) const override {
    return {.id = id,
            .instance = std::format("local-{}", id),
            .state = Machine::State::running,
            .offer = {.description = "a worker on " + host_name()},
            .access = Access{.shell = {"sh", "-c"}, .has_programs = true}};
  }
};

}  // namespace

std::unique_ptr<Provisioner> make_local_provisioner(const ProvisionerContext& context) {
  return std::make_unique<LocalProvisioner>(context);
}

}  // namespace jobq::provisioners
