#include "workers/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/errors.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "queue/model/container_command.hpp"
#include "workers/host/machine.hpp"
#include "workers/host/network.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> read_devices(const std::string& list) {
  std::vector<std::string> devices;
  if (list == "none") {
    return devices;
  }
  for (const std::string& part : split(list, ',')) {
    const std::string device(trim(part));
    const bool is_uuid = device.starts_with("GPU-") || device.starts_with("MIG-");
    if ((!is_uuid && read_integer(device).value_or(-1) < 0) ||
        std::ranges::count(devices, device) > 0) {
      throw UsageError("--devices takes distinct GPU numbers or UUIDs, such as 0,1, or none; got " +
                       quote(list));
    }
    devices.push_back(device);
  }
  return devices;
}

std::map<std::string, std::string> read_volumes(const Arguments& arguments) {
  std::map<std::string, std::string> volumes = arguments.pairs("volume");
  for (auto& [name, path] : volumes) {
    if (!fs::is_directory(path)) {
      throw UsageError("--volume " + quote(name) + ": " + quote(path) +
                       " is not a folder; create or mount it first");
    }
    path = fs::absolute(path).lexically_normal();
  }
  return volumes;
}

std::string read_address(const Arguments& arguments) {
  const std::optional<std::string> address = arguments.value("address");
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' ||
           letter == ':';
  };
  if (address && (address->empty() || !std::ranges::all_of(*address, is_allowed) ||
                  std::ranges::count(*address, ':') == 1 || *address == "0.0.0.0")) {
    throw UsageError("--address takes a name or an IP address of this host, without a port; got " +
                     quote(*address));
  }
  return address ? *address : host_address();
}

}  // namespace

Syntax worker_syntax() {
  return {
      .summary = "run the tasks of a queue",
      .details =
          "A worker runs as many tasks at once as its CPUs, memory and GPUs allow, and detects "
          "what "
          "is not given. Several may share a queue.\n"
          "Ctrl-C or SIGTERM asks the tasks to checkpoint and exit, and puts them back in the "
          "queue "
          "with no retry used. A second one kills them at once.",
      .options =
          {queue_option(),
           {.name = "until-idle", .help = "exit when nothing is left that this worker could run"},
           {.name = "linger",
            .value = "DURATION",
            .help = "the same, once it has been idle this long"},
           {.name = "cpus", .value = "N", .help = "CPUs to hand out; a task takes 1 by default"},
           {.name = "memory", .value = "SIZE", .help = "memory to hand out"},
           {.name = "devices", .value = "0,1", .help = "GPUs to hand out, or none"},
           {.name = "pool", .value = "NAME", .help = "take this pool's tasks (default: default)"},
           {.name = "label", .value = "K=V", .help = "a label to offer", .repeats = true},
           {.name = "volume", .value = "NAME=PATH", .help = "a folder to offer", .repeats = true},
           {.name = "storage",
            .value = "DIR",
            .help = "where this worker sees the queue's storage"},
           {.name = "lease",
            .value = "DURATION",
            .help = "how long it may be silent before others take its tasks (default: 60s, or 5m "
                    "on another host)"},
           {.name = "folder",
            .value = "DIR",
            .help = "on another host than the queue's, where to keep copies of files (default: "
                    "~/.local/state/jobq/hosts/HOST)"},
           {.name = "log-limit",
            .value = "SIZE",
            .help = "the most that an attempt's log keeps, from its start and end (default: 256M)"},
           {.name = "container-command",
            .value = "COMMAND",
            .help = "docker, podman or apptainer, to run tasks and steps in their images"},
           {.name = "copy-command",
            .value = "COMMAND",
            .help = "a line of shell that copies a finished step's artifacts from the folder $1 "
                    "on to object storage, under the name $2"},
           {.name = "name", .value = "NAME", .help = "what to call it (default: HOST:PID)"},
           {.name = "address",
            .value = "HOST",
            .help = "where ranks on other hosts reach this one (default: by the default route)"},
           {.name = "quiet", .help = "log only warnings and errors", .letter = 'q'},
           {.name = "describe", .help = "print what it detects, as JSON, and exit"},
           {.name = "listen",
            .value = "DIR",
            .help = "for jq pool: live in DIR, and be attached to there"},
           {.name = "detach", .help = "for jq pool: listen in the background"},
           {.name = "attach",
            .value = "DIR",
            .help = "for jq pool: give stdin and stdout to the worker in DIR"},
           {.name = "files", .help = "for jq pool: attach the pipe for files"},
           {.name = "stop",
            .value = "DIR",
            .help = "stop the worker in DIR, and wait until it has gone"},
           {.name = "version", .help = "print the version and exit"}},
      .examples = {{"jq-worker --until-idle", "run what is queued, then exit"},
                   {"jq-worker --cpus 1", "one task at a time"},
                   {"jq-worker --devices 2,3 --volume data=/mnt/data", "two GPUs and a data set"},
                   {"jq-worker --queue ssh://workstation", "work for the queue on another host"}}};
}

WorkerOptions read_worker_options(const Arguments& arguments) {
  WorkerOptions options{
      .queue = arguments.text("queue"),
      .name = arguments.text("name"),
      .address = read_address(arguments),
      .capacity = {.cpus = arguments.integer("cpus", 1, 100'000).value_or(usable_cpus()),
                   .memory = arguments.size("memory").value_or(usable_memory()),
                   .labels = with_containers(arguments.pairs("label"),
                                             arguments.has("container-command"))},
      .volumes = read_volumes(arguments),
      .storage = arguments.text("storage"),
      .folder = arguments.text("folder"),
      .listen = arguments.text("listen"),
      .lease = arguments.duration("lease"),
      .log_limit = arguments.size("log-limit"),
      .container_command = arguments.text("container-command"),
      .copy_command = arguments.text("copy-command"),
      .until_idle = arguments.has("until-idle"),
      .linger = arguments.duration("linger")};
  if (options.name.empty()) {
    options.name = host_name() + ":" + std::to_string(::getpid());
  }
  if (arguments.has("pool")) {
    options.capacity.pool = arguments.text("pool");
  }
  if (const std::optional<std::string> devices = arguments.value("devices")) {
    options.devices = read_devices(*devices);
  }
  for (const auto& [name, path] : options.volumes) {
    options.capacity.volumes.insert(name);
  }
  if (arguments.has("container-command")) {
    check_container_command(options.container_command);
  }
  if (arguments.has("copy-command") && trim(options.copy_command).empty()) {
    throw UsageError(
        R"(--copy-command is empty; give one such as 'rclone copy "$1" "s3:runs/$2"')");
  }
  arguments.refuse_together("listen", "queue");
  arguments.refuse_together("until-idle", "linger");
  if (arguments.has("detach") && options.listen.empty()) {
    throw UsageError("--detach needs --listen; to keep a worker running, see 'jq service'");
  }
  if (options.lease && *options.lease < 500ms) {
    throw UsageError("--lease must be at least 500ms, or a busy worker would be taken for dead");
  }
  if (options.log_limit && *options.log_limit < 1024) {
    throw UsageError("--log-limit must be at least 1K; give it with a unit, such as 64M");
  }
  return options;
}

}  // namespace jobq::workers
