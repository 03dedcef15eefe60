#include "provisioners/reconcile/budget.hpp"

#include <algorithm>

namespace jobq::provisioners {
namespace {

using Hours = std::chrono::duration<double, std::chrono::hours::period>;

constexpr std::chrono::minutes time_to_deliver{3};
constexpr std::chrono::seconds time_to_destroy{30};
// So that a small budget is not all margin.
constexpr double most_for_winding_down = 0.3;
constexpr double most_for_destroying = 0.1;

double hourly_cost(const Situation& situation) {
  double sum = 0;
  for (const MachineFacts& machine : situation.machines) {
    sum += machine.record.particulars.price_per_hour;
  }
  return sum;
}

double traffic_cost(const Situation& situation) {
  double sum = 0;
  for (const MachineFacts& machine : situation.machines) {
    sum += machine.record.particulars.traffic_cost;
  }
  return sum;
}

double wind_down_margin(const Situation& situation, double budget, double per_hour) {
  Millis grace{0};
  for (const MachineFacts& machine : situation.machines) {
    grace = std::max(grace, machine.record.grace);
  }
  return std::min(per_hour * Hours(grace + time_to_deliver + time_to_destroy).count(),
                  budget * most_for_winding_down);
}

}  // namespace

Funds funds_of(const Situation& situation) {
  const std::optional<double> budget = situation.pool.rental.budget;
  if (!budget) {
    return Funds::enough;
  }
  const double left = *budget - situation.cost;
  const double per_hour = hourly_cost(situation);
  // Traffic is billed in lumps, and one that takes the whole reserve must not cost the tasks' work.
  if (left + traffic_cost(situation) <=
      std::min(per_hour * Hours(time_to_destroy).count(), *budget * most_for_destroying)) {
    return Funds::exhausted;
  }
  return left <= wind_down_margin(situation, *budget, per_hour) ? Funds::wind_down : Funds::enough;
}

bool can_afford(const Situation& situation, double price_per_hour) {
  const std::optional<double> budget = situation.pool.rental.budget;
  return !budget ||
         *budget - situation.cost >
             2 * wind_down_margin(situation, *budget, hourly_cost(situation) + price_per_hour);
}

std::optional<Millis> affordable_lifetime(const Situation& situation, double price_per_hour) {
  const std::optional<double> budget = situation.pool.rental.budget;
  if (!budget || price_per_hour <= 0) {
    return std::nullopt;
  }
  constexpr double ten_years = 24 * 365 * 10;
  return std::chrono::duration_cast<Millis>(
      Hours(std::clamp((*budget - situation.cost) / price_per_hour, 0.0, ten_years)));
}

}  // namespace jobq::provisioners
