#include "queue/model/pool.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq {
namespace {

constexpr int most_machines = 1000;
constexpr std::int64_t rented_transfer_limit = std::int64_t{50} << 30;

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
  const bool is_at_home = !pool.is_rented && !has_standing_hosts(pool);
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
  if (pool.is_rented && !worker.transfer_limit) {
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

}  // namespace

std::string format_dollars(double dollars) {
  return dollars > 0 && dollars < 0.01 ? std::format("${:.4f}", dollars)
                                       : std::format("${:.2f}", dollars);
}

std::pair<std::string, std::string> split_pool_word(std::string_view word) {
  word.remove_prefix(word.starts_with("--") ? 2 : 0);
  const std::size_t equals = std::min(word.find('='), word.size());
  return {std::string(word.substr(0, equals)),
          std::string(word.substr(std::min(equals + 1, word.size())))};
}

PoolSpec read_pool_spec(const std::string& name, const PoolWords& words, bool is_rented) {
  Arguments arguments;
  for (const std::string& word : words) {
    auto [option, value] = split_pool_word(word);
    arguments.options.push_back({std::move(option), std::move(value)});
  }
  PoolSpec pool{.name = name,
                .provider = arguments.text("provider"),
                .is_rented = is_rented,
                .ssh = {.hosts = arguments.values("host"),
                        .config = arguments.text("ssh-config"),
                        .transport = arguments.text("transport")}};
  if (pool.ssh.transport.empty()) {
    pool.ssh.transport = pool.is_rented ? "openssh" : "libssh2";
  }
  pool.worker = read_worker_setup(arguments, pool);
  pool.scaling = read_scaling(arguments, static_cast<int>(pool.ssh.hosts.size()));
  pool.rental = {.max_price = read_dollars(arguments, "max-price"),
                 .budget = read_dollars(arguments, "budget"),
                 .spot = arguments.has("spot"),
                 .gpu_type = arguments.text("gpu-type"),
                 .image = arguments.text("image"),
                 .cuda = arguments.text("cuda"),
                 .disk = arguments.size("disk")};
  pool.slurm = {.partition = arguments.text("partition"),
                .account = arguments.text("account"),
                .time_limit = arguments.duration("time-limit"),
                .options = arguments.values("sbatch")};
  return pool;
}

}  // namespace jobq
