#pragma once

#include <map>
#include <span>
#include <vector>

#include "provisioners/provisioner.hpp"
#include "queue/store/pools/machines.hpp"

namespace jobq::provisioners {

/// What the provider has said of a pool's machines since the reconciler started.
class Inventory {
 public:
  explicit Inventory(Instant start) : start_(start) {}

  /// A create has ended. `made` is unset if its answer never came.
  void after_create(MachineId id, const std::optional<Machine>& made, Instant now);

  /// `known` are the queue's machines. A listing may leave out those made within `lag` of its
  /// start.
  void after_listing(const std::vector<Machine>& listed,
                     std::span<const store::MachineRecord> known, Instant started, Millis lag);

  /// Null if the provider has never described it.
  [[nodiscard]] const Machine* find(MachineId id) const;
  /// Whether the last listing had it.
  [[nodiscard]] bool is_listed(MachineId id) const;
  /// Whether the provider has confirmed that it does not exist.
  [[nodiscard]] bool is_gone(MachineId id) const;

  /// Those in the last listing that are none of the queue's.
  [[nodiscard]] const std::vector<Machine>& strays() const { return strays_; }

 private:
  struct Entry {
    std::optional<Machine> machine;
    Instant asked_at;
    bool is_listed = false;
    bool was_listed = false;
    /// In a row, by listings that should have had it.
    int omissions = 0;
    bool is_gone = false;
  };

  Instant start_;
  std::map<MachineId, Entry> entries_;
  std::vector<Machine> strays_;
};

}  // namespace jobq::provisioners
