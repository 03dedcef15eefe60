#include "provisioners/options/checks.hpp"

#include <algorithm>
#include <cctype>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/container_command.hpp"

namespace jobq::provisioners {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

constexpr std::size_t longest_name = 40;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw UsageError(message);
  }
}

/// It becomes part of file names, and of labels at the providers.
void check_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  require(!name.empty() && name.size() <= longest_name && std::ranges::all_of(name, is_plain) &&
              std::isalnum(static_cast<unsigned char>(name[0])) != 0,
          std::format("{} cannot name a pool: start with a letter or a digit, and use at most {} "
                      "of those, '-', '_' and '.'",
                      quote(name), longest_name));
}

void check_length(std::string_view option, std::optional<Millis> given, Millis least) {
  require(given.value_or(least) >= least,
          std::format("--{} must be at least {}", option, format_duration(least)));
}

void check_size(std::string_view option, std::optional<std::int64_t> given) {
  require(given.value_or(1024) >= 1024,
          std::format("--{} is too small; give it with a unit, such as 8G", option));
}

void check_path(std::string_view option, const std::string& path) {
  require(path.starts_with('/') || path.starts_with("~/"),
          std::format("--{} is a path on the machines, so start it with / or ~/; got {}", option,
                      quote(path)));
}

void check_scaling(const Scaling& scaling) {
  require(scaling.min <= scaling.max,
          std::format("--min {} is above the --max of {}; lower the one, or raise the other",
                      scaling.min, scaling.max));
  require(!scaling.dedicated || scaling.min == 0,
          "--dedicated makes a machine only for a task, so it excludes --min; keep one");
  check_length("boot-timeout", scaling.boot_timeout, 1s);
  check_length("cut-off", scaling.cut_off, 1s);
  check_length("poll", scaling.poll, 10ms);
}

void check_devices(const std::string& list) {
  const std::vector<std::string> devices = split(list, ',');
  const auto is_device = [&](const std::string& part) {
    const std::string_view device = trim(part);
    return std::ranges::count(devices, part) == 1 &&
           (device.starts_with("GPU-") || device.starts_with("MIG-") ||
            read_integer(device).value_or(-1) >= 0);
  };
  require(
      list.empty() || list == "none" || std::ranges::all_of(devices, is_device),
      "--devices takes distinct GPU numbers or UUIDs, such as 0,1, or none; got " + quote(list));
}

void check_worker(const PoolSpec& pool) {
  const WorkerSetup& worker = pool.worker;
  for (const auto& [option, path] : {std::pair{"storage", worker.storage},
                                     {"folder", worker.folder},
                                     {"jobs-prefix", worker.jobs_prefix}}) {
    if (!path.empty()) {
      check_path(option, path);
    }
  }
  for (const auto& [name, volume] : worker.volumes) {
    check_path("volume", volume.path);
    check_size("volume", volume.size);
    require(!volume.size || pool.provider == "runpod",
            std::format("only runpod makes volumes; give --volume {} without a size", quote(name)));
  }
  check_devices(worker.devices);
  if (!worker.container_command.empty()) {
    check_container_command(worker.container_command);
  }
  check_length("lease", worker.lease, 500ms);
  check_size("memory", worker.memory);
  check_size("transfer-limit", worker.transfer_limit);
}

void check_ssh(const PoolSpec& pool) {
  const SshSettings& ssh = pool.ssh;
  const auto is_visible = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  for (const std::string& host : ssh.hosts) {
    require(!host.starts_with('-') && std::ranges::all_of(host, is_visible) &&
                host.find(',') == std::string::npos,
            quote(host) + " is not a host; give each its own --host, as in --host me@gpu1");
    require(std::ranges::count(ssh.hosts, host) == 1,
            "the pool would have the host " + quote(host) + " twice; name it once");
  }
  require(ssh.hosts.empty() || pool.scaling.max <= std::ssize(ssh.hosts),
          std::format("--max {} is more than the pool has hosts; lower it, or add a --host",
                      pool.scaling.max));
  require(ssh.transport == "libssh2" || ssh.transport == "openssh",
          "--transport is libssh2 or openssh, not " + quote(ssh.transport));
  require(ssh.config.empty() || (fs::exists(ssh.config) && !fs::is_directory(ssh.config)),
          "--ssh-config: there is no file " + quote(ssh.config));
}

void check_runpod_volumes(const WorkerSetup& worker) {
  require(worker.volumes.size() <= 1, "a RunPod pod mounts only one volume; give --volume once");
  for (const auto& [name, volume] : worker.volumes) {
    require(volume.path.starts_with('/') && volume.path != "/",
            "RunPod cannot mount a --volume at " + quote(volume.path) +
                "; give a path such as /workspace");
    require(volume.size.value_or(0) <= std::int64_t{4096} << 30,
            "a --volume at RunPod holds at most 4096G; ask for less");
  }
}

void check_rental(const PoolSpec& pool) {
  require(pool.rental.budget.has_value(),
          "this pool costs money, so it needs --budget DOLLARS: the most that it may ever spend");
  require(pool.name != default_pool,
          "a pool that costs money takes only the tasks that name it, so it cannot be 'default'; "
          "choose another name");
  check_size("disk", pool.rental.disk);
  const std::string& cuda = pool.rental.cuda;
  require(cuda.empty() || (cuda.size() == 4 && cuda[2] == '.' &&
                           read_integer(cuda.substr(0, 2) + cuda[3]).value_or(0) >= 100),
          "--cuda takes a version such as 12.8, not " + quote(cuda));
  if (pool.provider == "runpod") {
    check_runpod_volumes(pool.worker);
  }
}

}  // namespace

void check_pool(const PoolSpec& pool) {
  check_name(pool.name);
  check_scaling(pool.scaling);
  check_worker(pool);
  check_ssh(pool);
  check_length("time-limit", pool.slurm.time_limit, 60s);
  if (pool.is_rented) {
    check_rental(pool);
  }
}

}  // namespace jobq::provisioners
