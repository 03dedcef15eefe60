#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

#include <spdlog/spdlog.h>

#include "base/command_line/program.hpp"
#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/processes.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "workers/delegated_cgroup.hpp"
#include "workers/description.hpp"
#include "workers/host/machine.hpp"
#include "workers/link/notifications.hpp"
#include "workers/logging.hpp"
#include "workers/options.hpp"
#include "workers/run/keeper_pool.hpp"
#include "workers/stop_signals.hpp"
#include "workers/worker.hpp"

namespace jobq::workers {
namespace {

/// Waits while the queue is locked, or its disk is full.
auto persistently(const auto& call) {
  for (bool said = false;; said = true) {
    std::string obstacle;
    try {
      return call();
    } catch (const BusyError& error) {
      obstacle = error.what();
    } catch (const DiskFullError& error) {
      obstacle = error.what();
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::no_space_on_device) {
        throw;
      }
      obstacle = error.what();
    }
    defer_stop_signals(false);
    if (!said) {
      spdlog::warn("{}; waiting", obstacle);
    }
    std::this_thread::sleep_for(Millis(100));
  }
}

/// The free-space floor, so that a log cannot fill a disk on which its task was allowed to start.
std::int64_t default_log_limit(const storage::Storage& storage) {
  return std::max<std::int64_t>(disk_space(storage.folder()).floor, 1 << 20);
}

bool run_worker(EventLoop& loop, const Site& site, const Workplace& workplace, GpuSet& gpus,
                const WorkerOptions& options) {
  KeeperPool keepers(loop, workplace.spool.lock());
  Worker worker(loop, keepers, site, workplace, gpus, options);
  defer_stop_signals(false);
  worker.start();
  loop.run();
  site.link->empty_trash();
  defer_stop_signals(true);  // One that comes now must not turn a clean exit into a kill.
  return worker.wants_a_successor();
}

/// Returns Worker::wants_a_successor.
bool serve_queue(const Site& site, const WorkerOptions& options, GpuSet& gpus) {
  // A network may drop out for a minute or two, and running a task twice costs more than waiting.
  const Millis usual_lease = std::chrono::minutes(site.home.empty() ? 1 : 5);
  const Capacity& capacity = options.capacity;
  const WorkerId id = persistently([&] {
    // Once the queue knows this worker, a signal must make it leave, and not kill it.
    defer_stop_signals(true);
    return site.link->join({.name = options.name,
                            .host = host_name(),
                            .address = options.address,
                            .process = own_identity(),
                            .capacity = capacity,
                            .lease = options.lease.value_or(usual_lease),
                            .home = site.home,
                            .shares_storage = !site.mirror});
  });
  static const fs::path cgroups = take_delegated_cgroup().value_or("");
  const Workplace workplace{
      .queue = site.queue,
      .worker = id,
      .storage = site.storage,
      .mirror = site.mirror.get(),
      .data_copies = site.data_copies.get(),
      .spool = persistently([&] {
        defer_stop_signals(true);
        return Spool::create(site.spools, id);
      }),
      .volumes = options.volumes,
      .cuda_names = gpus.cuda_names(),
      .cgroups = cgroups,
      .log_limit = options.log_limit.value_or(default_log_limit(site.storage)),
      .container_command = options.container_command,
      .copy_command = options.copy_command};
  spdlog::info("worker {} on {}: pool {}, {} CPU{}, {} of memory, {} GPU{}", id, site.queue,
               capacity.pool, capacity.cpus, capacity.cpus == 1 ? "" : "s",
               format_size(capacity.memory), capacity.gpus.size(),
               capacity.gpus.size() == 1 ? "" : "s");

  const std::unique_ptr<EventLoop> loop = make_event_loop();
  const bool is_purged = run_worker(*loop, site, workplace, gpus, options);
  if (site.mirror) {
    site.mirror->tidy();
  }
  return is_purged;
}

int work(const Arguments& arguments) {
  const Environment environment = current_environment();
  WorkerOptions options = read_worker_options(arguments);
  Detachment detachment;
  if (const std::optional<int> status =
          arguments.has("detach") ? detachment.fork() : std::nullopt) {
    return *status;
  }
  GpuSet gpus(options.devices, environment, system_clock());
  options.capacity.gpus = gpus.gpus();
  if (arguments.has("describe")) {
    print(describe_host(options.capacity, gpus));
    return 0;
  }
  if (::access(keeper_program().c_str(), X_OK) != 0) {
    throw UsageError(quote(keeper_program().string()) + " is missing; build or install jobq again");
  }
  set_up_logging("jq-worker", environment, arguments.has("quiet"));
  std::signal(SIGPIPE, SIG_IGN);  // Losing the reader of the log must not lose the tasks.

  if (!options.listen.empty()) {
    if (const auto detached = DetachedWorker::occupy(fs::absolute(options.listen))) {
      serve_queue(attached_site(options, *detached, detachment, environment), options, gpus);
    } else if (!arguments.has("detach")) {
      throw UserError("another worker lives in " + quote(options.listen.string()));
    }
    return 0;  // If it was purged, its pool starts the next.
  }
  const auto address = protocol::QueueAddress::choose(options.queue, environment);
  const auto open_site = [&] {
    defer_stop_signals(false);
    return address ? dialled_site(options, *address, environment)
                   : local_site(options, environment);
  };
  while (serve_queue(persistently(open_site), options, gpus)) {
  }
  // systemd kills what a unit leaves, and there may be no later writer to start a notifier again.
  if (!address && environment.contains("NOTIFY_SOCKET")) {
    await_notifications(storage::QueuePaths::choose(options.queue, environment),
                        std::chrono::seconds(30));
  }
  return 0;
}

int dispatch(const Arguments& arguments) {
  if (arguments.has("version")) {
    print("jq-worker " + std::string(jobq_version()) + "\n");
    return 0;
  }
  if (arguments.has("attach")) {
    const protocol::Purpose purpose =
        arguments.has("files") ? protocol::Purpose::files : protocol::Purpose::exchanges;
    if (attach(arguments.text("attach"), purpose)) {
      return 0;
    }
    report_error("no worker listens in " + quote(arguments.text("attach")));
    return nobody_listens;
  }
  if (arguments.has("stop")) {
    stop_detached(arguments.text("stop"));
    return 0;
  }
  return work(arguments);
}

}  // namespace
}  // namespace jobq::workers

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, [](std::span<const std::string> words) {
    return jobq::run_command(jobq::workers::worker_syntax(), words, jobq::workers::dispatch);
  });
}
