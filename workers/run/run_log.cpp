#include "workers/run/run_log.hpp"

#include <spdlog/spdlog.h>

#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq::workers {
namespace {

/// "task 7", or "task 7, rank 1" after the first.
std::string title_of(const RunId& run) {
  return "task " + std::to_string(run.task) +
         (run.rank > 0 ? ", rank " + std::to_string(run.rank) + "," : "");
}

}  // namespace

void log_start(const protocol::Start& start, const RunOrder& order) {
  if (start.needs.is_light()) {
    return;
  }
  const std::string what = start.program.job.empty() ? join(order.command, " ") : start.program.job;
  spdlog::info("{} started{}{}: {}", title_of(start.id),
               start.id.attempt > 1 ? ", attempt " + std::to_string(start.id.attempt) : "",
               start.gpus.empty() ? "" : ", on GPU " + join(start.gpus, ","),
               shortened(printable(what.substr(0, 400)), 100));
}

void log_end(const protocol::Start& start, const protocol::RunReport& run,
             const protocol::RunEnd& end, Millis duration) {
  if (start.needs.is_light() && end.outcome == Outcome::spawned) {
    return;
  }
  // Only the queue knows whether a rank was cancelled, or had to end with another.
  const bool is_stopped_rank = run.rank_status.ready && end.outcome == Outcome::cancelled;
  const bool is_fine = end.error.empty() || end.outcome == Outcome::stopped;
  spdlog::log(is_fine ? spdlog::level::info : spdlog::level::warn, "{} {} after {}{}",
              title_of(run.id), name_of(is_stopped_rank ? Outcome::stopped : end.outcome),
              format_duration(duration), is_fine ? "" : ": " + first_line(end.error));
}

}  // namespace jobq::workers
