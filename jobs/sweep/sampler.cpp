#include "jobs/sweep/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "jobs/sweep/tpe.hpp"

namespace jobq::sweep {
namespace {

constexpr std::size_t random_trials_first = 10;
constexpr int random_tries = 20;

struct Standing {
  bool is_bad = true;
  std::size_t rungs_missed = 0;
  double cost = 0;
  const Point* point = nullptr;
};

/// A trial that halving cut has the same standing whether or not its stop came in time.
Standing standing_of(const Trial& trial, const Point& point, const Settings& settings) {
  if (trial.cut_at) {
    const double cost = settings.goal.cost_of(trial.milestones[*trial.cut_at].value);
    return {std::isinf(cost), settings.rungs.size() - *trial.cut_at, cost, &point};
  }
  const bool has_succeeded = trial.is(Trial::State::succeeded);
  const double cost = settings.goal.cost_of(has_succeeded ? trial.score.value_or(NAN) : NAN);
  return {std::isinf(cost), 0, cost, &point};
}

}  // namespace

Sampler::Sampler(const Settings& settings, std::span<const Trial> trials) : settings_(settings) {
  std::vector<Standing> standings;
  for (const Trial& trial : trials) {
    if (trial.point) {
      standings.push_back(standing_of(trial, *trial.point, settings));
    }
  }
  std::ranges::stable_sort(standings, {}, [](const Standing& standing) {
    return std::tuple(standing.is_bad, standing.rungs_missed, standing.cost);
  });
  for (const Standing& standing : standings) {
    ranked_.push_back(*standing.point);
    tried_.insert(*standing.point);
    scored_ += standing.is_bad ? 0 : 1;
  }
}

std::optional<Point> Sampler::next(std::size_t number) {
  std::optional<Point> point;
  if (settings_.sampler == SamplerKind::grid) {
    Point first(settings_.space.size());
    std::ranges::transform(settings_.space, first.begin(), &Dimension::low);
    point = untried_from(std::move(first));
  } else {
    Random random(settings_.seed, number);
    point = draw(random);
  }
  if (point) {
    ranked_.push_back(*point);
    tried_.insert(*point);
  }
  return point;
}

Point Sampler::draw(Random& random) const {
  const Space& space = settings_.space;
  const bool has_untried = static_cast<double>(tried_.size()) < count_points(space);
  const auto will_do = [&](const Point& point) { return !has_untried || !tried_.contains(point); };
  if (settings_.sampler == SamplerKind::tpe && scored_ > 0 &&
      ranked_.size() >= random_trials_first) {
    const std::vector<Point> candidates = tpe_candidates(space, ranked_, scored_, random);
    if (const auto best = std::ranges::find_if(candidates, will_do); best != candidates.end()) {
      return *best;
    }
  }
  Point point(space.size());
  for (int tries = 0; tries < random_tries; ++tries) {
    for (std::size_t axis = 0; axis < space.size(); ++axis) {
      point[axis] = space[axis].at(random.uniform());
    }
    if (will_do(point)) {
      return point;
    }
  }
  return std::isinf(count_points(space)) ? point : untried_from(point).value_or(point);
}

std::optional<Point> Sampler::untried_from(Point point) const {
  const Space& space = settings_.space;
  for (std::size_t passed = 0; tried_.contains(point); ++passed) {
    if (passed == tried_.size()) {
      return std::nullopt;
    }
    for (std::size_t axis = space.size(); axis-- > 0;) {
      if (++point[axis] <= space[axis].high) {
        break;
      }
      point[axis] = space[axis].low;
    }
  }
  return point;
}

}  // namespace jobq::sweep
