#include "jobs/workflow/engine/retries.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>

#include <jobq/task.hpp>

#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/amounts.hpp"
#include "jobs/workflow/language/evaluate.hpp"

namespace jobq::workflow {
namespace {

std::string read_policy(const Node& strategy, const Scope& scope) {
  const Node& given = strategy["retryPolicy"];
  if (!given) {
    return strategy["expression"] ? "Always" : "OnFailure";
  }
  std::string policy = scope.fill(given);
  require_among({"Always", "OnFailure", "OnError", "OnTransientError"}, policy,
                "there is no retryPolicy", given.line);
  return policy;
}

std::filesystem::path series_file() {
  return task::output_dir() / ".tries";
}

}  // namespace

RetryStrategy::RetryStrategy(const Node& strategy, const Scope& scope)
    : expression_(strategy["expression"]),
      scope_(scope),
      policy_(read_policy(strategy, scope)),
      limit_(whole_number(strategy["limit"], scope, 0)),
      first_pause_(seconds(strategy["backoff"]["duration"], scope).value_or(0)),
      factor_(std::max(quantity(strategy["backoff"]["factor"], scope).value_or(1), 1.0)),
      longest_pause_(seconds(strategy["backoff"]["cap"], scope)),
      longest_in_all_(seconds(strategy["backoff"]["maxDuration"], scope)) {}

// The transient error is the loss of a worker, after which the queue itself runs a task again.
bool RetryStrategy::wants_another(const Ending& last, std::int64_t tries,
                                  std::int64_t duration) const {
  const bool is_covered =
      policy_ == "Always" || policy_ == (last.phase == Phase::error ? "OnError" : "OnFailure");
  if (!last.is_bad() || !is_covered || tries > limit_.value_or(tries)) {
    return false;
  }
  const Scope inner{&scope_,
                    {{"retries", std::to_string(tries)},
                     {"lastRetry.exitCode", std::to_string(last.exit_code)},
                     {"lastRetry.status", name_of(last.phase)},
                     {"lastRetry.duration", std::to_string(duration)},
                     {"lastRetry.message", last.message}}};
  return !expression_ || at_line(expression_.line, [&] {
    return holds(parse_expression(inner.fill(expression_), Dialect::expression), inner);
  });
}

std::optional<RetryStrategy::Next> RetryStrategy::after(const Ending& last, std::int64_t tries,
                                                        Elapsed elapsed) const {
  constexpr double year = 365.0 * 24 * 3600;
  const double growth = std::min(std::pow(factor_, static_cast<double>(tries - 1)), 1e12);
  Next next{.delay = std::min(first_pause_ * growth, longest_pause_.value_or(year))};
  if (longest_in_all_) {
    next.deadline = *longest_in_all_ - static_cast<double>(elapsed.in_all);
  }
  const bool is_too_late = next.deadline && *next.deadline <= next.delay;
  return !is_too_late && wants_another(last, tries, elapsed.in_last) ? std::optional(next)
                                                                     : std::nullopt;
}

Series Series::load() {
  Series series;
  std::ifstream file(series_file());
  if (!(file >> series.first >> series.started_at >> series.is_spent)) {
    return {};
  }
  series.due_at.assign(std::istream_iterator<std::int64_t>(file), {});
  return series;
}

void Series::save() const {
  std::ofstream file(series_file());
  file << first << ' ' << started_at << ' ' << is_spent << '\n';
  std::ranges::copy(due_at, std::ostream_iterator<std::int64_t>(file, "\n"));
  if (!file.flush()) {
    throw Error("cannot write " + series_file().string() + "; is the disk full?");
  }
}

}  // namespace jobq::workflow
