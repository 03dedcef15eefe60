#include "queue/pools/options.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <set>

#include "base/errors.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/pools/providers.hpp"

namespace jobq {
namespace {

constexpr int most_machines = 1000;
constexpr std::int64_t rented_transfer_limit = std::int64_t{50} << 30;

struct PoolOption {
  Option option;
  /// Those that act on it.
  std::set<Provider> providers;
};

std::vector<PoolOption> make_table() {
  using enum Provider;
  const std::set all{local, ssh, slurm, vast, runpod};
  const std::set remote{ssh, slurm, vast, runpod};
  const std::set by_ssh{ssh, vast, runpod};
  const std::set clouds{vast, runpod};
  const auto many = [](Option option) {
    option.repeats = true;
    return option;
  };
  return {
      {{.name = "provider",
        .value = "NAME",
        .help = "local, ssh, slurm, vast or runpod",
        .suggestions = {names_of<Provider>.begin(), names_of<Provider>.end()}},
       all},
      {{"min", "N", "machines to keep even when idle (default: 0; for ssh, every host)"}, all},
      {{"max", "N", "the most machines at once (default: 1; for ssh, every host)"}, all},
      {{"idle", "DURATION", "how long a machine may run nothing (default: 5m)"}, all},
      {{"dedicated", "", "a machine for each task, gone when the task ends"}, all},
      {{"boot-timeout", "DURATION", "how long a machine may take to start (default: 15m)"}, all},
      {{"poll", "DURATION", "how often to ask the provider what exists (default: 10s)"}, all},

      {many({"setup", "COMMAND", "a shell command to run on each machine first"}), all},
      {{"cpus", "N", "CPUs that each worker hands out"}, all},
      {{"memory", "SIZE", "memory that each worker hands out"}, all},
      {{"devices", "0,1", "GPUs that each worker hands out, or none"}, {local, ssh}},
      {many({"label", "K=V", "a label that the workers offer"}), all},
      {many({"volume", "NAME=PATH[:SIZE]", "a folder to offer; with a size, runpod makes it"}),
       all},
      {{"lease", "DURATION", "how long a worker may be silent (default: 5m)"}, all},
      {{"storage", "DIR", "where the machines mount the queue's storage"}, {local, ssh, slurm}},
      {{"folder", "DIR", "jobq's folder on each machine (default: ~/.local/state/jobq)"}, all},
      {{"shared-home", "", "run tasks in the submitter's folder and environment"},
       {local, ssh, slurm}},
      {{"no-shared-home", "", "do not, although that is the default here"}, {local, slurm}},
      {{"send-jobs", "", "send LibTorch too, and the programs of your own jobs"}, by_ssh},
      {{"jobs-prefix", "DIR", "use the jq-job of an installation that is there"}, remote},
      {{"transfer-limit", "SIZE", "the largest folder that a worker may send (rented: 50G)"}, all},
      {{"container-command", "COMMAND", "docker, podman or apptainer, for the images of steps"},
       all},
      {{"copy-command", "COMMAND", "copies steps' artifacts from $1 to object storage, as $2"},
       all},

      {many({"host", "HOST", "a host, as you would give it to ssh"}), {ssh}},
      {{"ssh-config", "FILE", "in place of ~/.ssh/config"}, {ssh}},
      {{.name = "transport",
        .value = "NAME",
        .help = "libssh2 or openssh (default: libssh2; rented: openssh)",
        .suggestions = {"libssh2", "openssh"}},
       by_ssh},

      {{"partition", "NAME", "the partition to submit to"}, {slurm}},
      {{"account", "NAME", "the account to charge"}, {slurm}},
      {{"time-limit", "DURATION", "of each allocation; tasks checkpoint before it"}, {slurm}},
      {many({"sbatch", "WORD", "one more word for sbatch, as in --sbatch=--qos=low"}), {slurm}},

      {{"budget", "DOLLARS", "the most that the pool may ever cost; required"}, clouds},
      {{"max-price", "DOLLARS", "the most for an hour of one machine"}, clouds},
      {{"spot", "", "bid for interruptible machines"}, {vast}},
      {{"gpu-type", "TYPE", "the GPUs to ask for, such as 4090"}, {slurm, vast, runpod}},
      {{"image", "IMAGE", "the container image"}, clouds},
      {{"disk", "SIZE", "of each machine"}, clouds},
      {{"cut-off", "DURATION", "a machine stops after this long without word (default: 1h)"},
       {slurm, vast, runpod}}};
}

const std::vector<PoolOption>& table() {
  static const std::vector<PoolOption> options = make_table();
  return options;
}

const PoolOption* find_pool_option(std::string_view name) {
  const auto found = std::ranges::find_if(
      table(), [&](const PoolOption& entry) { return entry.option.name == name; });
  return found == table().end() ? nullptr : &*found;
}

std::string takers_of(const PoolOption& entry) {
  std::vector<std::string> names;
  names.reserve(entry.providers.size());
  for (const Provider provider : entry.providers) {
    names.emplace_back(name_of(provider));
  }
  return join(names, ", ");
}

/// Of `name=value` or `--name=value`.
Arguments::Given split_word(std::string_view word) {
  word.remove_prefix(word.starts_with("--") ? 2 : 0);
  const std::size_t equals = std::min(word.find('='), word.size());
  return {.name = std::string(word.substr(0, equals)),
          .value = std::string(word.substr(std::min(equals + 1, word.size())))};
}

bool is_pair(const Option& option) {
  return option.value.find('=') != std::string::npos;
}

/// `value` is empty for every one, and may be only the key of a pair.
std::size_t erase_option(PoolWords& words, const Option& option, const std::string& value) {
  return std::erase_if(words, [&](const std::string& word) {
    const Arguments::Given held = split_word(word);
    return held.name == option.name && (value.empty() || held.value == value ||
                                        (is_pair(option) && held.value.starts_with(value + '=')));
  });
}

void unset(PoolWords& words, const std::string& what) {
  const Arguments::Given given = split_word(what);
  const PoolOption* entry = find_pool_option(given.name);
  if (!entry || erase_option(words, entry->option, given.value) == 0) {
    throw UsageError(
        std::format("cannot unset {}: the pool has only {}", quote(what), join(words, " ")));
  }
}

std::optional<double> read_dollars(const Arguments& arguments, std::string_view name) {
  if (!arguments.has(name)) {
    return std::nullopt;
  }
  const std::string given = arguments.text(name);
  const std::string_view digits = std::string_view(given).substr(given.starts_with('$') ? 1 : 0);
  double dollars = 0;
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), dollars);
  if (error != std::errc() || stop != digits.data() + digits.size() || !std::isfinite(dollars) ||
      dollars <= 0) {
    throw UsageError(
        std::format("--{} takes US dollars above zero, such as 0.50, not {}", name, quote(given)));
  }
  return dollars;
}

PoolVolume read_volume(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || text.find('/', colon) != std::string::npos) {
    return {.path = text};
  }
  try {
    return {.path = text.substr(0, colon), .size = parse_size(text.substr(colon + 1))};
  } catch (const UsageError& error) {
    throw UsageError(std::string("--volume: ") + error.what());
  }
}

WorkerSetup read_worker_setup(const Arguments& arguments, const PoolSpec& pool) {
  arguments.refuse_together("shared-home", "no-shared-home");
  arguments.refuse_together("send-jobs", "jobs-prefix");
  const bool is_at_home = !is_rented(pool) && !has_standing_hosts(pool);
  WorkerSetup worker{.commands = arguments.values("setup"),
                     .storage = arguments.text("storage"),
                     .folder = arguments.text("folder"),
                     .cpus = arguments.integer("cpus", 1, 100'000),
                     .memory = arguments.size("memory"),
                     .devices = arguments.text("devices"),
                     .labels = arguments.pairs("label"),
                     .lease = arguments.duration("lease"),
                     .shared_home = arguments.has("shared-home") ||
                                    (is_at_home && !arguments.has("no-shared-home")),
                     .send_jobs = arguments.has("send-jobs"),
                     .jobs_prefix = arguments.text("jobs-prefix"),
                     .transfer_limit = arguments.size("transfer-limit"),
                     .container_command = arguments.text("container-command"),
                     .copy_command = arguments.text("copy-command")};
  for (const auto& [name, text] : arguments.pairs("volume")) {
    worker.volumes[name] = read_volume(text);
  }
  if (is_rented(pool) && !worker.transfer_limit) {
    worker.transfer_limit = rented_transfer_limit;
  }
  return worker;
}

Scaling read_scaling(const Arguments& arguments, int hosts) {
  Scaling scaling{.dedicated = arguments.has("dedicated")};
  const std::optional<int> min = arguments.integer("min", 0, most_machines);
  scaling.max = arguments.integer("max", 1, most_machines)
                    .value_or(hosts > 0 ? hosts : std::max(min.value_or(1), 1));
  scaling.min = min.value_or(hosts > 0 && !scaling.dedicated ? scaling.max : 0);
  scaling.idle = arguments.duration("idle").value_or(scaling.idle);
  scaling.boot_timeout = arguments.duration("boot-timeout").value_or(scaling.boot_timeout);
  scaling.cut_off = arguments.duration("cut-off").value_or(scaling.cut_off);
  scaling.poll = arguments.duration("poll").value_or(scaling.poll);
  return scaling;
}

void refuse_ignored(const Arguments& arguments, const PoolSpec& pool) {
  for (const Arguments::Given& given : arguments.options) {
    const PoolOption* entry = find_pool_option(given.name);
    if (entry != nullptr && !entry->providers.contains(provider_of(pool))) {
      throw UsageError(std::format("provider {} does not take --{}, which is for {}; leave it out",
                                   pool.provider, given.name, takers_of(*entry)));
    }
    if (is_dial_in(pool) && given.name != "provider" && given.name != "shared-home" &&
        given.name != "transfer-limit") {
      throw UsageError(std::format(
          "--{} needs a --host: without one, a pool only marks the workers that dial in",
          given.name));
    }
  }
}

}  // namespace

Options pool_options() {
  Options options;
  for (const PoolOption& entry : table()) {
    options.push_back(entry.option);
    if (entry.providers.size() < names_of<Provider>.size()) {
      options.back().help += " [" + takers_of(entry) + ']';
    }
  }
  return options;
}

PoolWords change_pool_words(PoolWords words, const Arguments& arguments) {
  for (const std::string& what : arguments.values("unset")) {
    unset(words, what);
  }
  PoolWords added;
  for (auto [name, value] : arguments.options) {
    const PoolOption* entry = find_pool_option(name);
    if (!entry) {
      continue;
    }
    const Option& option = entry->option;
    if (!option.value.empty() && (value.empty() || !is_utf8(value))) {
      throw UsageError(std::format("--{} has {}; give one, or leave it out", name,
                                   value.empty() ? "an empty value" : "no value in UTF-8"));
    }
    if (name == "ssh-config") {
      value = fs::absolute(value).lexically_normal();
    }
    if (!option.repeats) {
      erase_option(words, option, "");
    } else if (is_pair(option) && !value.starts_with('=')) {
      erase_option(words, option, value.substr(0, value.find('=')));
    }
    added.push_back("--" + name + (option.value.empty() ? "" : '=' + value));
  }
  words.insert(words.end(), added.begin(), added.end());
  return words;
}

PoolSpec read_pool_spec(const std::string& name, const PoolWords& words) {
  Arguments arguments;
  std::ranges::transform(words, std::back_inserter(arguments.options), split_word);
  PoolSpec pool{.name = name,
                .provider = arguments.text("provider"),
                .ssh = {.hosts = arguments.values("host"),
                        .config = arguments.text("ssh-config"),
                        .transport = arguments.text("transport")}};
  if (pool.ssh.transport.empty()) {
    pool.ssh.transport = is_rented(pool) ? "openssh" : "libssh2";
  }
  refuse_ignored(arguments, pool);
  pool.worker = read_worker_setup(arguments, pool);
  pool.scaling = read_scaling(arguments, static_cast<int>(pool.ssh.hosts.size()));
  pool.rental = {.max_price = read_dollars(arguments, "max-price"),
                 .budget = read_dollars(arguments, "budget"),
                 .spot = arguments.has("spot"),
                 .gpu_type = arguments.text("gpu-type"),
                 .image = arguments.text("image"),
                 .disk = arguments.size("disk")};
  pool.slurm = {.partition = arguments.text("partition"),
                .account = arguments.text("account"),
                .time_limit = arguments.duration("time-limit"),
                .options = arguments.values("sbatch")};
  return pool;
}

}  // namespace jobq
