#include "clients/cli/follow/wait_progress.hpp"

#include <algorithm>
#include <format>

#include "base/units.hpp"
#include "clients/display/formats.hpp"

namespace jobq::cli {
namespace {

std::string progress_bar(double done) {
  constexpr std::size_t width = 10;
  const double fraction = std::clamp(done, 0.0, 1.0);
  return std::format("[{:-<{}}] {}%", std::string(static_cast<std::size_t>(fraction * width), '#'),
                     width, static_cast<int>(fraction * 100));
}

std::string describe_left(std::optional<Millis> left) {
  return left ? ", about " + format_duration(*left) + " left" : "";
}

}  // namespace

std::string WaitProgress::describe(const store::Watch::Census& census, Millis uptime) {
  const std::int64_t ended = census.ended() + tasks_ - store::total_of(census.counts);
  const double done = static_cast<double>(ended) + census.progress;
  const std::optional<Millis> left =
      time_left({.at = uptime, .done = done}, census.counts.contains(TaskState::running));

  store::StateCounts notable = census.counts;
  notable.erase(TaskState::succeeded);
  return std::format("{}  {} of {} ended{} ({})", progress_bar(done / static_cast<double>(tasks_)),
                     ended, tasks_, describe_left(left), display::describe_counts(notable));
}

std::string WaitProgress::describe_sweep(const display::Standing& standing, double done,
                                         Millis uptime) {
  const std::optional<Millis> left =
      time_left({.at = uptime, .done = done}, standing.unfinished > 0);
  return progress_bar(done) + "  " + display::summarise_standing(standing) + describe_left(left);
}

std::optional<Millis> WaitProgress::time_left(const Mark& now, bool is_running) {
  // Time spent waiting for a worker says nothing about the pace, and a retry undoes work.
  if (!start_ || now.done < start_->done || (now.done <= start_->done && !is_running)) {
    start_ = last_move_ = now;
  }
  if (now.done > last_move_.done) {
    last_move_ = now;
  }
  const std::chrono::duration<double> watched = last_move_.at - start_->at;
  if (watched < std::chrono::seconds(1)) {
    return std::nullopt;
  }
  // Reckoned at the last move, so that the estimate counts down between moves and does not grow.
  const auto left =
      watched * (static_cast<double>(tasks_) - last_move_.done) / (last_move_.done - start_->done) -
      (now.at - last_move_.at);
  if (left <= Millis(0) || left > std::chrono::years(1)) {
    return std::nullopt;
  }
  return std::chrono::ceil<std::chrono::seconds>(left);
}

}  // namespace jobq::cli
