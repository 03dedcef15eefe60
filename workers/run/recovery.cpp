#include "workers/run/recovery.hpp"

#include <format>
#include <future>
#include <utility>

#include <spdlog/spdlog.h>

#include "workers/mirror/run_files.hpp"
#include "workers/run/collector.hpp"
#include "workers/run/strays.hpp"

namespace jobq::workers {
namespace {

/// Sending files may take longer than the dead worker's lease, so its heartbeat is kept up.
void deliver_for(WorkerId dead, Link& link, Millis heartbeat, RunFiles& files,
                 Collector::Batch& batch) {
  std::future<void> delivery = std::async(std::launch::async, [&] { files.deliver(batch, {}); });
  while (delivery.wait_for(heartbeat) == std::future_status::timeout) {
    try {
      link.exchange({.worker = dead});
    } catch (const std::runtime_error& error) {
      spdlog::debug("no heartbeat for worker {}: {}", dead, error.what());
    }
  }
  delivery.get();
}

}  // namespace

Exit recorded_exit(const Spool& spool, const RunId& run, const std::string& reason) {
  std::string record = read_file(spool.exit_record(run)).value_or("");
  const std::optional<KeeperMessage> message = decode(record);
  const Exit* exit = message ? std::get_if<Exit>(&*message) : nullptr;
  return exit != nullptr ? *exit : Exit{.intervention = Outcome::lost, .detail = reason};
}

void recover(const Workplace& dead, Link& link) {
  kill_strays(dead.spool.marker());

  // A worker that holds nothing is sent the starts of all its open runs again.
  protocol::Reply reply = link.exchange({.worker = dead.worker});
  // It is not known how many notices the dead worker sent, but they were fewer than this.
  std::int64_t last_notice = system_clock().now().time_since_epoch().count();
  std::vector<protocol::Notice> notices;
  for (protocol::Start& start : reply.starts) {
    const RunId run = start.id;
    const Exit exit =
        recorded_exit(dead.spool, run,
                      dead.spool.is_from_earlier_boot() ? "its host restarted" : "its worker died");
    std::optional<RunFiles> files;
    if (dead.mirror != nullptr) {
      files.emplace(*dead.mirror, start, [&](const std::string& text) {
        notices.push_back({.kind = "transfer",
                           .detail = std::format("task {}: {}", run.task, text),
                           .number = ++last_notice});
        spdlog::warn("{}", notices.back().detail);
      });
    }
    Collector collector(std::move(start), dead);
    for (bool has_ended = false; !has_ended;) {
      Collector::Batch batch = collector.collect(exit);
      has_ended = batch.end.has_value();
      if (files) {
        deliver_for(dead.worker, link, reply.call_again_in, *files, batch);
      }
      link.exchange({.worker = dead.worker,
                     .runs = {{.id = run,
                               .events = std::move(batch.events),
                               .end = std::move(batch.end),
                               .bar = collector.bar()}},
                     .notices = std::exchange(notices, {})});
    }
  }
  link.exchange({.worker = dead.worker, .leaving = true});
  dead.spool.remove();
  link.empty_trash();
}

}  // namespace jobq::workers
