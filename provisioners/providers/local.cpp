#include <format>

#include "base/command_line/arguments.hpp"
#include "base/processes.hpp"
#include "provisioners/provisioner.hpp"

namespace jobq {
namespace {

/// A machine is an empty file, named by its id. The MachineConnection starts and stops its worker.
class LocalProvisioner : public Provisioner {
 public:
  explicit LocalProvisioner(const ProvisionerContext& context)
      : folder_(context.folder / "local") {}

  Offer quote(const Order& /*order*/) override { return offer(); }

  Machine create(const Order& order) override {
    create_folders_durably(folder_);
    replace_file(folder_ / std::to_string(order.id), "");
    return machine(order.id);
  }

  std::vector<Machine> list() override {
    std::vector<Machine> machines;
    if (!fs::exists(folder_)) {
      return machines;
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      if (const auto id = read_integer(entry.path().filename().string())) {
        machines.push_back(machine(*id));
      }
    }
    return machines;
  }

  void destroy(const Machine& gone) override { fs::remove(folder_ / std::to_string(gone.id)); }

 private:
  static Offer offer() { return {.description = "a worker on " + host_name()}; }

  static Machine machine(MachineId id) {
    return {.id = id,
            .instance = std::format("local-{}", id),
            .state = Machine::State::running,
            .offer = offer(),
            .access = Access{.shell = {"sh", "-c"}, .has_programs = true}};
  }

  fs::path folder_;
};

}  // namespace

std::unique_ptr<Provisioner> make_local_provisioner(const ProvisionerContext& context) {
  return std::make_unique<LocalProvisioner>(context);
}

}  // namespace jobq
