#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/web/pages/charts.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/store/read/family.hpp"
#include "queue/store/read/metrics.hpp"

// What sweep.js draws.

namespace jobq::web {
namespace {

constexpr int most_trials = 10'000;
constexpr std::size_t most_trials_drawn = 300;
constexpr std::size_t most_of_each_sort = 50;
constexpr std::size_t most_axes = 24;
constexpr std::size_t points_of_all_trials = 12'000;
constexpr std::size_t most_points_of_a_trial = 400;

struct Trial {
  TaskId id = 0;
  TaskState state = TaskState::held;
  std::optional<Instant> finished_at;
  /// NaN if it has none.
  double score = 0;
  /// From 1, among those that can win; else 0.
  std::size_t place = 0;
  /// It was the best when it ended.
  bool took_the_lead = false;
};

/// As the sweep itself scores it.
double trial_score(store::Store& store, const store::ViewRow& trial, const std::string& metric) {
  const JsonValue* reported = find_by_path(trial["result"], metric);
  std::optional<double> score = reported ? store::number_of(*reported) : std::nullopt;
  score = score ? score : store::last_value(store.database(), trial.integer("id"), metric);
  score = score ? score : store::number_of(display::member_of(trial["result"], "value"));
  return score.value_or(NAN);
}

std::vector<Trial> ranked_trials(store::Store& store, TaskId sweep, const Objective& goal) {
  std::vector<Trial> trials;
  for (const store::ViewRow& row : store::read_children(store, sweep, most_trials)) {
    trials.push_back({.id = row.integer("id"),
                      .state = row.state(),
                      .finished_at = row.time("finished_at"),
                      .score = trial_score(store, row, goal.metric)});
  }
  std::vector<Trial*> ranked;
  for (Trial& trial : trials) {
    if (trial.state == TaskState::succeeded && std::isfinite(trial.score)) {
      ranked.push_back(&trial);
    }
  }
  std::ranges::stable_sort(ranked, [&](const Trial* one, const Trial* other) {
    return goal.prefers(one->score, other->score);
  });
  std::optional<Instant> earliest = Instant::max();
  for (std::size_t place = 0; Trial* trial : ranked) {
    trial->place = ++place;
    trial->took_the_lead = trial->finished_at < earliest;
    earliest = std::min(earliest, trial->finished_at);
  }
  return trials;
}

/// The best, those that took the lead and the running, and then a sample of the others.
std::map<TaskId, Trial> choose_trials(std::vector<Trial> trials) {
  // Fibonacci hashing spreads the sample evenly, and keeps it as the sweep grows. Every nth trial
  // of a grid could have the same value.
  std::ranges::sort(trials, {}, [](const Trial& trial) {
    return static_cast<std::uint64_t>(trial.id) * 0x9e3779b97f4a7c15U;
  });
  std::map<TaskId, Trial> chosen;
  const auto choose = [&](std::size_t most, const auto& is_wanted) {
    const std::size_t limit = std::min(chosen.size() + most, most_trials_drawn);
    for (const Trial& trial : trials) {
      if (chosen.size() < limit && is_wanted(trial)) {
        chosen.emplace(trial.id, trial);
      }
    }
  };
  choose(most_of_each_sort,
         [](const Trial& one) { return one.place > 0 && one.place <= most_of_each_sort; });
  choose(most_of_each_sort, [](const Trial& one) { return one.took_the_lead; });
  choose(most_of_each_sort, [](const Trial& one) { return one.state == TaskState::running; });
  choose(most_trials_drawn, [](const Trial& /*any*/) { return true; });
  return chosen;
}

std::string kind_of(const Trial& trial) {
  switch (trial.state) {
    case TaskState::succeeded:
      return trial.place > 0 ? "succeeded" : "failed";
    case TaskState::failed:
      return "failed";
    default:
      return has_ended(trial.state) ? "stopped" : "unfinished";
  }
}

}  // namespace

Data sweep_trials(const Visit& visit) {
  store::Store& store = visit.store;
  const store::Snapshot snapshot(store.database());
  const store::ViewRow sweep = store::read_task(store, visit.id);
  if (!display::is_sweep(sweep)) {
    throw UsageError("task " + sweep.text("id") + " is not a sweep");
  }
  const Objective goal = display::goal_of(sweep);
  const std::vector<Trial> all = ranked_trials(store, visit.id, goal);
  const std::map<TaskId, Trial> chosen = choose_trials(all);
  const auto space =
      display::member_of(sweep["params"], "space").items | std::views::take(most_axes);
  const Instant start = sweep.time("started_at").value_or(store.clock().now());
  const auto seconds_at = [&](std::optional<Instant> time) {
    return std::max(
        std::chrono::duration<double>(time.value_or(store.clock().now()) - start).count(), 0.0);
  };
  store::CurveRequest request{
      .name = goal.metric,
      .most_points = std::min(most_points_of_a_trial, points_of_all_trials / (chosen.size() + 1))};

  const auto trial_of = [&](const store::ViewRow& row) -> Data {
    const Trial& trial = chosen.at(row.integer("id"));
    request.task = trial.id;
    const auto value_of = [&](const JsonValue& dimension) {
      const JsonValue* value = row["params"].find(dimension.key);
      return value ? Data(brief(value->word())) : Data();
    };
    return {{"id", trial.id},
            {"kind", kind_of(trial)},
            {"status", status_word(row)},
            {"reason", brief(first_line(row.text("error")))},
            {"place", trial.place},
            {"score", std::isfinite(trial.score) ? Data(trial.score) : Data()},
            {"ended", trial.finished_at ? Data(seconds_at(trial.finished_at)) : Data()},
            {"values", list_of(space, value_of)},
            {"curve", curve_data(store::read_curve(store, request), request)}};
  };
  const auto axis_of = [](const JsonValue& dimension) -> Data {
    const auto choice_of = [](const JsonValue& choice) { return brief(choice.word()); };
    return {{"name", brief(dimension.key, 40)},
            {"range", dimension.is_container() ? "" : brief(dimension.text, 2000)},
            {"choices", list_of(dimension.items, choice_of)}};
  };
  const auto ids = std::views::keys(chosen);
  return {
      {"metric", brief(goal.metric, 40)},
      {"maximises", goal.maximise},
      {"elapsed", seconds_at(sweep.time("finished_at"))},
      {"rungs", list_of(display::member_of(sweep["params"], "rungs").items,
                        [](const JsonValue& step) { return store::number_of(step).value_or(0); })},
      {"count", all.size()},
      {"axes", list_of(space, axis_of)},
      {"trials",
       list_of(store::read_tasks(store, std::vector<TaskId>(ids.begin(), ids.end())), trial_of)}};
}

}  // namespace jobq::web
