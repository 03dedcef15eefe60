#pragma once

#include <map>
#include <memory>
#include <optional>

#include "provisioners/reconcile/inventory.hpp"
#include "provisioners/reconcile/situation.hpp"

namespace jobq::provisioners {

/// The MachineConnections of one pool's machines.
class Links {
 public:
  explicit Links(storage::QueuePaths queue) : queue_(std::move(queue)) {}

  /// Makes one for each machine that can be reached, retires it with its machine, and drops the
  /// rest.
  void tend(const ProvisionerContext& context, const Situation& situation,
            const Inventory& inventory);

  /// Fills in how they are doing.
  void describe(Situation& situation);

  /// Whether one is about to retire, which rings no bell.
  [[nodiscard]] bool is_any_retiring() const;

 private:
  struct Link {
    Access access;
    std::unique_ptr<MachineConnection> connection;
    bool is_retiring = false;
  };

  storage::QueuePaths queue_;
  std::map<MachineId, Link> links_;
  std::map<MachineId, Instant> cut_since_;
};

}  // namespace jobq::provisioners
