#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "queue/model/resources.hpp"

// What `jq pool add` was told. Empty text is unset. None of it is secret.

namespace jobq {

struct PoolVolume {
  /// Where the machines have it.
  std::string path;
  /// Bytes, for a provider that makes the volume.
  std::optional<std::int64_t> size;

  bool operator==(const PoolVolume&) const = default;
};

/// How the worker on each machine is set up.
struct WorkerSetup {
  /// Shell commands, run once on each machine before its worker starts.
  std::vector<std::string> commands;
  /// Where the machines mount the queue's storage.
  std::string storage;
  /// Where jobq keeps its programs, and its copies of files, on each machine.
  std::string folder;
  std::map<std::string, PoolVolume> volumes;
  std::optional<int> cpus;
  std::optional<std::int64_t> memory;
  /// As `jq-worker --devices` takes it.
  std::string devices;
  Labels labels;
  std::optional<Millis> lease;
  bool shared_home = false;
  /// For registered jobs: send this host's LibTorch, or use the installation at `jobs_prefix`
  /// there.
  bool send_jobs = false;
  std::string jobs_prefix;
  /// The most that a worker may send in one folder.
  std::optional<std::int64_t> transfer_limit;
  /// As `jq-worker` takes them.
  std::string container_command;
  std::string copy_command;

  bool operator==(const WorkerSetup&) const = default;
};

struct Scaling {
  int min = 0;
  int max = 1;
  /// A machine that has run nothing for this long is destroyed.
  Millis idle = std::chrono::minutes(5);
  /// From its creation until its worker has joined.
  Millis boot_timeout = std::chrono::minutes(15);
  /// A machine that costs money shuts itself down after this long without word from the queue.
  Millis cut_off = std::chrono::hours(1);
  /// How often the provider is asked what exists. The other waits for it are multiples of this.
  Millis poll = std::chrono::seconds(10);
  /// A machine for each task, gone when the task ends.
  bool dedicated = false;

  bool operator==(const Scaling&) const = default;
};

/// Prices are in US dollars.
struct Rental {
  /// For an hour of one machine.
  std::optional<double> max_price;
  /// For the pool's whole life.
  std::optional<double> budget;
  bool spot = false;
  std::string gpu_type;
  std::string image;
  /// What the image was built for, such as "12.8".
  std::string cuda;
  std::optional<std::int64_t> disk;

  bool operator==(const Rental&) const = default;
};

struct SshSettings {
  std::vector<std::string> hosts;
  /// Absolute.
  std::string config;
  /// "libssh2" or "openssh".
  std::string transport;

  bool operator==(const SshSettings&) const = default;
};

struct SlurmSettings {
  std::string partition;
  std::string account;
  std::optional<Millis> time_limit;
  /// Further words for sbatch.
  std::vector<std::string> options;

  bool operator==(const SlurmSettings&) const = default;
};

struct PoolSpec {
  std::string name;
  std::string provider;
  /// Its machines cost money, and belong to strangers.
  bool is_rented = false;
  WorkerSetup worker;
  Scaling scaling;
  Rental rental;
  SshSettings ssh;
  SlurmSettings slurm;

  bool operator==(const PoolSpec&) const = default;
};

/// Its machines are workers on the queue's host.
inline bool is_local(const PoolSpec& pool) {
  return pool.provider == "local";
}

/// Its machines are there anyway: destroying one does not stop its worker, and one that does not
/// answer is worth trying again.
inline bool has_standing_hosts(const PoolSpec& pool) {
  return pool.provider == "ssh";
}

/// The key that its provider gives a machine may be refused, so each tries its own as it boots.
inline bool has_doubtful_keys(const PoolSpec& pool) {
  return pool.provider == "runpod";
}

/// It makes no machine, and only marks the workers that dial in.
inline bool is_dial_in(const PoolSpec& pool) {
  return has_standing_hosts(pool) && pool.ssh.hosts.empty();
}

/// "$0.35", "$12.00", "$0.004".
std::string format_dollars(double dollars);

/// A pool is kept as the options that it was given: each is `--name=value`, or `--name` for a flag.
using PoolWords = std::vector<std::string>;

/// The name and the value in such a word. The dashes may be left out.
std::pair<std::string, std::string> split_pool_word(std::string_view word);

/// What `words` say, with the defaults filled in. Throws UsageError for a value of the wrong form.
PoolSpec read_pool_spec(const std::string& name, const PoolWords& words, bool is_rented);

}  // namespace jobq
