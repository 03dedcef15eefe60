#include "jobs/ml/data/objective.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

/// Sorted.
std::vector<float> distinct_targets(const Dataset& data) {
  // Most targets are a few classes over and over, and sorting all would take as long as a start.
  std::bitset<256> is_seen;
  std::vector<float> values;
  for (const Examples* part : {&data.train, &data.validation, &data.test}) {
    for (const float target : part->targets) {
      const auto slot = static_cast<std::size_t>(std::clamp(target, 0.0F, 255.0F));
      const bool has_slot = static_cast<float>(slot) == target;
      if (!has_slot || !is_seen[slot]) {
        values.push_back(target);
        is_seen[slot] = is_seen[slot] || has_slot;
      }
    }
  }
  values.resize(std::max<std::size_t>(values.size(), 1));  // A table to predict may have none.
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

bool is_class_index(float value) {
  return value >= 0 && value < max_classes && value == std::floor(value);
}

bool look_like_classes(const Dataset& data, const std::vector<float>& values) {
  if (!std::ranges::all_of(values, is_class_index)) {
    return false;
  }
  const bool unbroken = values.front() <= 1 && values.back() - values.front() < std::ssize(values);
  const bool repeated = 2 * std::ssize(values) <= data.train.size() + data.validation.size();
  return data.from_idx || !data.labels.empty() || (unbroken && repeated && values.size() > 1);
}

std::int64_t count_classes(const Dataset& data, const std::vector<float>& values,
                           std::optional<std::int64_t> given) {
  if (const auto odd = std::ranges::find_if_not(values, is_class_index); odd != values.end()) {
    throw Error("cross_entropy needs classes numbered from 0, but a target is ", *odd,
                "; use the loss mse, or list the classes in the parameter 'labels'");
  }
  const auto needed =
      std::max(static_cast<std::int64_t>(values.back()) + 1, std::ssize(data.labels));
  if (given && *given < needed) {
    throw Error("the data has classes up to ", needed - 1, ", but the model has only ", *given,
                " outputs; raise the parameter 'classes'");
  }
  if (given.value_or(needed) < 2) {
    throw Error("every example has the same class, so there is nothing to learn");
  }
  return given.value_or(needed);
}

}  // namespace

Objective choose_objective(const Dataset& data, std::optional<Loss> loss,
                           std::optional<std::int64_t> classes) {
  const std::vector<float> values = distinct_targets(data);
  if (!loss) {
    loss = classes || look_like_classes(data, values) ? Loss::cross_entropy : Loss::mse;
  }
  if (loss == Loss::cross_entropy) {
    return {.loss = *loss, .outputs = count_classes(data, values, classes)};
  }
  if (loss == Loss::mse && !data.labels.empty()) {
    throw Error("mse needs numbers, but the target holds names such as ", quote(data.labels[0]),
                "; use the loss cross_entropy");
  }
  if (loss == Loss::bce && (values.front() < 0 || values.back() > 1)) {
    throw Error("bce needs two classes or targets from 0 to 1, but they run from ", values.front(),
                " to ", values.back(), "; use another loss, or the parameter 'labels'");
  }
  return {.loss = *loss, .outputs = 1};
}

}  // namespace jobq::ml
