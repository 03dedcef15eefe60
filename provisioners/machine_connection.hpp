#pragma once

#include <memory>
#include <optional>
#include <string>

#include "provisioners/provisioner.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::provisioners {

/// Keeps a worker running on one machine, and its pipes joined to `jq serve`. It sends the
/// programs, runs the set-up commands, and tries again after any failure. All that happens on a
/// thread of its own, so no call blocks, and a slow machine delays no other.
class MachineConnection {
 public:
  struct Status {
    /// Nothing of its worker runs there any more.
    bool is_retired = false;
    /// Why the last try failed, with the next step; empty once attached.
    std::string trouble;
    /// Trying again is unlikely to help: a set-up command failed, or the programs cannot run there.
    bool is_hopeless = false;
    /// What a machine that tries its own key has found, once it has been reached.
    std::optional<bool> ends_itself;
  };

  MachineConnection(const storage::QueuePaths& queue, const ProvisionerContext& context,
                    MachineId machine, Access access);
  /// Hangs up. The worker goes on, and a later MachineConnection finds it.
  ~MachineConnection();

  [[nodiscard]] Status status() const;

  /// Stops the worker, which has its tasks checkpoint and delivers what they leave, and starts no
  /// other.
  void retire();

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace jobq::provisioners
