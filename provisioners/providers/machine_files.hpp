#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {

/// For hosts that are there anyway. A machine is a file, named by its id, that holds its host.
/// Nothing here connects, so a dead host delays no other: each MachineConnection does that.
class MachineFiles : public Provisioner {
 public:
  explicit MachineFiles(const ProvisionerContext& context)
      : folder_(context.folder / context.pool.provider) {}

  Offer quote(const Order& order) override { return machine(order.id, host_for(order)).offer; }

  Machine create(const Order& order) override {
    Machine made = machine(order.id, host_for(order));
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
  virtual std::string host_for(const Order& order) = 0;
  [[nodiscard]] virtual Machine machine(MachineId id, const std::string& host) const = 0;

  fs::path folder_;
};

}  // namespace jobq::provisioners
