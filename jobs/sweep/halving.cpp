#include "jobs/sweep/halving.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace jobq::sweep {
namespace {

void judge_rung(std::span<Trial> trials, std::size_t rung, const Goal& goal) {
  std::vector<Trial*> arrivals;
  for (Trial& trial : trials) {
    if (!trial.cut_at && trial.milestones.size() > rung) {
      arrivals.push_back(&trial);
    }
  }
  std::ranges::stable_sort(arrivals, {},
                           [&](const Trial* trial) { return trial->milestones[rung].order; });
  std::vector<double> costs;
  for (Trial* trial : arrivals) {
    const double cost = goal.cost_of(trial->milestones[rung].value);
    const auto place = costs.insert(std::ranges::lower_bound(costs, cost), cost);
    const std::ptrdiff_t places = std::max<std::ptrdiff_t>(std::ssize(costs) / 3, 1);
    if (std::isinf(cost) || place - costs.begin() >= places) {
      trial->cut_at = rung;
    }
  }
}

}  // namespace

void judge_rungs(std::span<Trial> trials, const Settings& settings) {
  for (std::size_t rung = 0; rung < settings.rungs.size(); ++rung) {
    judge_rung(trials, rung, settings.goal);
  }
}

}  // namespace jobq::sweep
