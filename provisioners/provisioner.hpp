#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "queue/model/ids.hpp"
#include "queue/model/pool.hpp"

namespace jobq::provisioners {

/// How to run commands on a machine.
struct Access {
  /// Takes one more word, a line for a shell there, and carries its stdin, stdout and exit status:
  /// {"sh", "-c"}, an `ssh` command, or an `srun` command.
  std::vector<std::string> shell;
  /// Another way to the same machine, for when `shell` fails. Most have none.
  std::vector<std::string> fallback_shell;
  /// Whether it has this host's installation of jobq, at the same path.
  bool has_programs = false;
  /// Whether it starts its worker itself, as a batch job must.
  bool starts_worker = false;

  bool operator==(const Access&) const = default;
};

/// One machine that is wanted.
struct Order {
  /// Recorded before the provider is asked, and never reused.
  MachineId id = 0;
  /// What its worker must be able to offer, as if to one process.
  Needs needs;
  /// The longest that it may live, as the budget allows. The machine enforces it where it can.
  std::optional<Millis> lifetime;
  /// The `Machine::host`s that the pool's other machines are on, or that have failed to boot.
  std::vector<std::string> avoid;
};

struct Offer {
  /// Such as "1 x RTX 4090 in Oslo, NO".
  std::string description;
  /// US dollars, with its disks.
  double price_per_hour = 0;
  /// For each GB that it receives.
  double price_per_gb = 0;
};

/// A machine as its provider sees it.
struct Machine {
  enum class State : std::uint8_t {
    /// In a line that costs nothing and may be long.
    queued,
    starting,
    running,
    /// Halted, outbid or pre-empted. It still has its disk, which may be billed.
    stopped,
    /// It will never run.
    broken
  };

  /// From its label.
  MachineId id = 0;
  /// The provider's own name for it.
  std::string instance;
  /// The physical host, if that is known.
  std::string host;
  State state = State::starting;
  /// The provider's words on that state.
  std::string detail;
  Offer offer;
  /// What the provider has billed for its traffic so far.
  double traffic_cost = 0;
  /// While it runs.
  std::optional<Access> access;
};

/// The provider failed, or did not answer. What was asked may have been done all the same.
class ProviderError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Nothing fits just now, and nothing was made.
class NoOfferError : public ProviderError {
 public:
  using ProviderError::ProviderError;
};

/// Makes the machines of one pool. It keeps no state that matters: the reconciler may be killed at
/// any moment. Calls block, for a bounded time, and come from one thread at a time. They throw
/// ProviderError, or UserError for what only the user can mend, such as a refused key.
class Provisioner {
 public:
  virtual ~Provisioner() = default;

  /// What `create` would take now. It changes nothing.
  virtual Offer quote(const Order& order) = 0;

  /// Labels the machine with the queue's id, the pool and `order.id`. It never repeats a request
  /// that may have succeeded: after a ProviderError, `list` tells.
  virtual Machine create(const Order& order) = 0;

  /// All that carry this queue's and this pool's label and still exist, or an exception.
  virtual std::vector<Machine> list() = 0;

  /// May be repeated. The machine is gone only once `list` leaves it out.
  virtual void destroy(const Machine& machine) = 0;

  /// Starts a stopped machine again, so that its results can be fetched.
  virtual void resume(const Machine& /*machine*/) {}

  /// Throws UserError if the account's key may only look. It changes nothing.
  virtual void check_key() {}

  /// What the volume that the pool made costs an hour; nullopt if there is no news of that.
  virtual std::optional<double> volume_price() { return 0; }
};

struct ProvisionerContext {
  PoolSpec pool;
  std::string queue_id;
  /// Private, on the queue's host, and this pool's own: for its SSH key and pinned host keys.
  fs::path folder;
  /// Of `jq pool run`. Account keys are here, or in the vendors' files under its HOME.
  Environment environment;
};

}  // namespace jobq::provisioners
