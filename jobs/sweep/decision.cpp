#include "jobs/sweep/decision.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <optional>
#include <span>

#include "base/text.hpp"
#include "jobs/sweep/halving.hpp"
#include "jobs/sweep/sampler.hpp"

namespace jobq::sweep {
namespace {

using enum Trial::State;

constexpr std::size_t leaders_shown = 5;
constexpr double never = std::numeric_limits<double>::infinity();

/// Starts the reason of each stop that says nothing about the trial's parameters. Such a trial
/// counts for nothing, so that a sweep that is retried or given more time goes on unharmed.
constexpr std::string_view withdrawal = "the sweep withdrew it";

bool was_withdrawn(const Trial& trial) {
  return trial.is(stopped) && trial.error.starts_with(withdrawal);
}

bool can_win(const Trial& trial) {
  return trial.is(succeeded) && std::isfinite(trial.score.value_or(NAN));
}

std::vector<const Trial*> best_first(std::span<const Trial> trials, const Goal& goal) {
  std::vector<const Trial*> winners;
  for (const Trial& trial : trials) {
    if (can_win(trial)) {
      winners.push_back(&trial);
    }
  }
  std::ranges::stable_sort(
      winners, {}, [&](const Trial* trial) { return goal.cost_of(trial->score.value_or(NAN)); });
  return winners;
}

void choose_checkpoints(Decision& decision, std::span<const Trial> trials,
                        const Settings& settings) {
  const std::vector<const Trial*> winners = best_first(trials, settings.goal);
  for (std::size_t place = 0; place < winners.size(); ++place) {
    if (place < leaders_shown) {
      decision.leaders.push_back(*winners[place]);
    }
    if (winners[place]->has_checkpoint) {
      // Not by its place, or a new goal would cost the only checkpoints that are left.
      (decision.kept.size() < settings.keep_trials ? decision.kept : decision.discarded)
          .push_back(winners[place]->id);
    }
  }
  for (const Trial& trial : trials) {
    // A retry resumes a cancelled trial. One without a score may be the best, once the goal is
    // mended.
    const bool has_lost = trial.is(failed) || trial.is(stopped) ||
                          (trial.is(succeeded) && trial.score && !can_win(trial));
    if (has_lost && trial.has_checkpoint) {
      decision.discarded.push_back(trial.id);
    }
  }
}

/// When the sweep began to start no more trials, and why.
struct Closing {
  double time = 0;
  std::string reason;
};

std::optional<Closing> closing_of(std::span<const Trial> trials, const Settings& settings,
                                  double now) {
  const Goal& goal = settings.goal;
  double began = never;
  double reached = never;
  for (const Trial& trial : trials) {
    began = std::min(began, trial.started_at.value_or(never));
    if (settings.target && can_win(trial) &&
        goal.cost_of(trial.score.value_or(NAN)) <= goal.cost_of(*settings.target)) {
      reached = std::min(reached, trial.finished_at.value_or(now));
    }
  }
  const double deadline = began + settings.time_budget.value_or(never);
  if (reached < never) {
    return Closing{std::min(reached, deadline), "a trial reached the target"};
  }
  if (deadline <= now) {
    return Closing{deadline, "the time budget was spent"};
  }
  return std::nullopt;
}

bool is_broken(const Trial& trial) {
  return trial.is(failed) || (trial.is(succeeded) && !trial.score);
}

/// Stopped and cancelled trials are passed over, since they show neither way whether trials work.
bool began_broken(std::span<const Trial> trials, std::size_t enough) {
  std::size_t broken = 0;
  for (const Trial& trial : trials) {
    if (!trial.is(stopped) && !trial.is(cancelled) && (!is_broken(trial) || ++broken == enough)) {
      break;
    }
  }
  return broken == enough;
}

std::string why_no_winner(std::span<const Trial> trials, const Goal& goal, std::int64_t sweep) {
  const auto broken = std::ranges::find_if(trials, is_broken);
  if (broken != trials.end() && broken->is(failed)) {
    return std::format(
        "trial {0} failed: {1}; see 'jq logs {0}', mend it, then run 'jq retry {2}', "
        "or a new sweep if you changed uploaded files",
        broken->id, broken->error, sweep);
  }
  if (broken != trials.end()) {
    return std::format(
        "trial {0} never reported {1}; see 'jq metrics {0}' and 'jq logs {0}', then choose a "
        "metric with 'jq edit {2} --param goal=METRIC:{3}', and run 'jq retry {2}'",
        broken->id, quote(goal.metric), sweep, goal.is_max ? "max" : "min");
  }
  const auto diverged = std::ranges::find_if(
      trials, [](const Trial& trial) { return !std::isfinite(trial.score.value_or(0)); });
  if (diverged != trials.end()) {
    return std::format(
        "the {1} of trial {0} was not finite; see 'jq logs {0}', then start a sweep with a "
        "narrower space",
        diverged->id, quote(goal.metric));
  }
  return std::format(
      "all were stopped or cancelled; raise 'trials' with 'jq edit {0}', then run 'jq retry {0}'",
      sweep);
}

std::string why_cut(const Trial& trial, std::size_t rung, const Settings& settings) {
  const double value = trial.milestones[rung].value;
  return std::format("its {} of {:.6g} at step {} was not {}", settings.goal.metric, value,
                     settings.rungs[rung],
                     std::isfinite(value) ? "among the best third" : "finite");
}

std::vector<Stop> choose_stops(std::span<const Trial> trials, const Settings& settings,
                               const std::optional<Closing>& closing) {
  std::vector<Stop> stops;
  for (const Trial& trial : trials) {
    if (!trial.is(unfinished) || trial.is_stopping) {
      continue;
    }
    if (closing && trial.started_at.value_or(never) > closing->time) {
      stops.push_back({trial.id, std::format("{}, as {}", withdrawal, closing->reason)});
    } else if (trial.cut_at) {
      stops.push_back({trial.id, why_cut(trial, *trial.cut_at, settings)});
    }
  }
  return stops;
}

Tally tally_of(std::span<const Trial> trials) {
  const auto count = [&](Trial::State state) {
    return static_cast<std::size_t>(std::ranges::count(trials, state, &Trial::state));
  };
  return {.unfinished = count(unfinished),
          .succeeded = count(succeeded),
          .stopped = count(stopped) + count(cancelled),
          .failed = count(failed)};
}

void add_trials(Decision& decision, std::span<const Trial> trials, const Settings& settings,
                std::size_t children) {
  Tally& tally = decision.tally;
  const auto has_room = [&] {
    return tally.unfinished < settings.parallel && tally.added() < settings.trials;
  };
  if (!has_room()) {
    return;
  }
  for (Sampler sampler(settings, trials); has_room(); ++tally.unfinished) {
    std::optional<Point> point = sampler.next(children + decision.new_trials.size());
    if (!point) {
      return;
    }
    decision.new_trials.push_back(std::move(*point));
  }
}

}  // namespace

Decision decide(const Settings& settings, std::vector<Trial> trials, std::int64_t sweep,
                double now) {
  Decision decision;
  choose_checkpoints(decision, trials, settings);
  const std::size_t children = trials.size();
  std::erase_if(trials, was_withdrawn);
  judge_rungs(trials, settings);
  decision.tally = tally_of(trials);

  const bool gives_up = decision.leaders.empty() && began_broken(trials, settings.give_up_after);
  const std::optional<Closing> closing = gives_up
                                             ? Closing{-never, "the first trials gave no score"}
                                             : closing_of(trials, settings, now);
  decision.stops = choose_stops(trials, settings, closing);
  if (!closing) {
    add_trials(decision, trials, settings, children);
  }
  if (decision.tally.unfinished > 0) {
    return decision;
  }

  if (decision.leaders.empty()) {
    decision.failure =
        (gives_up ? std::format("the first {} trials gave no score: ", settings.give_up_after)
                  : "no trial succeeded with a score: ") +
        why_no_winner(trials, settings.goal, sweep);
  } else if (closing) {
    decision.why_ended = closing->reason;
  } else {
    decision.why_ended = settings.sampler == SamplerKind::grid &&
                                 static_cast<double>(trials.size()) >= count_points(settings.space)
                             ? "every point of the grid was tried"
                             : "all its trials have ended";
  }
  return decision;
}

}  // namespace jobq::sweep
