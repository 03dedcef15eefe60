#include <unistd.h>

#include <csignal>

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "queue/command_line/program.hpp"
#include "queue/files/disk_space.hpp"
#include "queue/files/installation.hpp"
#include "queue/files/processes.hpp"
#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"
#include "queue/model/units.hpp"
#include "queue/terminal/console.hpp"
#include "workers/description.hpp"
#include "workers/host/machine.hpp"
#include "workers/host/memory_limit.hpp"
#include "workers/options.hpp"
#include "workers/stop_signals.hpp"
#include "workers/worker.hpp"

namespace jobq {
namespace {

void set_up_logging(const Environment& environment, bool quiet) {
  const bool plain = !value_of(environment, "NO_COLOR").empty();
  spdlog::set_default_logger(spdlog::stderr_color_mt(
      "jq-worker", plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  // The journal adds the time itself.
  spdlog::set_pattern(environment.contains("JOURNAL_STREAM") && ::isatty(STDERR_FILENO) == 0
                          ? "%l: %v"
                          : "%Y-%m-%d %H:%M:%S %^%l%$: %v");
  spdlog::set_level(quiet ? spdlog::level::warn : spdlog::level::info);
}

auto until_unlocked(const auto& call) {
  for (bool said = false;; said = true) {
    try {
      return call();
    } catch (const BusyError& error) {
      defer_stop_signals(false);
      if (!said) {
        spdlog::warn("{}; waiting", error.what());
      }
    }
  }
}

Storage find_storage(const WorkerOptions& options, Link& link) {
  const fs::path root =
      options.storage.empty() ? link.storage_root() : fs::absolute(options.storage);
  Storage storage(root, link.queue_id());
  if (storage.is_present()) {
    return storage;
  }
  const std::string problem = "the queue's storage is not in " + quote(root.string()) +
                              "; mount it there, or say where it is with --storage";
  if (options.storage.empty()) {
    throw UserError(problem);  // Not misuse: a service should try again when the mount is up.
  }
  throw UsageError(problem);
}

/// The free-space floor, so that a log cannot fill a disk on which its task was allowed to start.
std::int64_t default_log_limit(const Storage& storage) {
  return std::max<std::int64_t>(disk_space(storage.folder()).floor, 1 << 20);
}

int work(const Arguments& arguments) {
  if (arguments.has("version")) {
    print("jq-worker " + std::string(jobq_version()) + "\n");
    return 0;
  }
  const Environment environment = current_environment();
  WorkerOptions options = read_worker_options(arguments);
  GpuSet gpus(options.devices, environment, system_clock());
  options.capacity.gpus = gpus.gpus();
  const Capacity& capacity = options.capacity;
  if (arguments.has("describe")) {
    print(describe_host(capacity, gpus));
    return 0;
  }
  if (::access(keeper_program().c_str(), X_OK) != 0) {
    throw UsageError(quote(keeper_program().string()) + " is missing; build or install jobq again");
  }
  set_up_logging(environment, arguments.has("quiet"));
  std::signal(SIGPIPE, SIG_IGN);  // Losing the reader of the log must not lose the tasks.

  const QueuePaths queue = QueuePaths::choose(options.queue, environment);
  const std::unique_ptr<Link> link = until_unlocked([&] { return open_file_link(queue); });
  const Storage storage = find_storage(options, *link);
  const WorkerId id = until_unlocked([&] {
    // Once the queue knows this worker, a signal must make it leave, and not kill it.
    defer_stop_signals(true);
    return link->join({.name = options.name,
                       .host = host_name(),
                       .address = host_address(),
                       .process = own_identity(),
                       .capacity = capacity,
                       .lease = options.lease});
  });
  const Workplace workplace{.queue = queue.database(),
                            .worker = id,
                            .storage = storage,
                            .spool = Spool::create(queue.spools(), id),
                            .volumes = options.volumes,
                            .cgroups = take_delegated_cgroup().value_or(""),
                            .log_limit = options.log_limit.value_or(default_log_limit(storage))};
  spdlog::info("worker {} on {}: pool {}, {} CPU{}, {} of memory, {} GPU{}", id,
               queue.database().string(), capacity.pool, capacity.cpus,
               capacity.cpus == 1 ? "" : "s", format_size(capacity.memory), capacity.gpus.size(),
               capacity.gpus.size() == 1 ? "" : "s");

  EventLoop loop;
  Worker(loop, *link, queue, workplace, gpus, options.until_idle).run();
  return 0;
}

}  // namespace
}  // namespace jobq

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, [](std::span<const std::string> words) {
    return jobq::run_command(jobq::worker_syntax(), words, jobq::work);
  });
}
