#include "jobs/ml/standardizer.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>

#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

using Scale = Standardizer::Scale;

/// Of each column of `values`, which is [rows, width].
std::vector<Scale> measure(const std::vector<float>& values, std::size_t width) {
  const std::size_t rows = values.size() / width;
  std::vector<double> sums(width);
  std::vector<double> squares(width);
  for (std::size_t i = 0; i < values.size(); ++i) {
    // From the first row, so that a large mean costs no precision and a constant gives exactly 0.
    const double offset = static_cast<double>(values[i]) - values[i % width];
    sums[i % width] += offset;
    squares[i % width] += offset * offset;
  }
  std::vector<Scale> scales(width);
  for (std::size_t column = 0; column < width; ++column) {
    const double shift = sums[column] / rows;
    const double variance = (squares[column] / rows) - (shift * shift);
    scales[column] = {.mean = values[column] + shift,
                      .deviation = variance > 0 ? std::sqrt(variance) : 1};
  }
  return scales;
}

void standardize(std::vector<float>& values, const std::vector<Scale>& scales) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Scale& scale = scales[i % scales.size()];
    values[i] = static_cast<float>((values[i] - scale.mean) / scale.deviation);
  }
}

bool is_far_off(const Scale& scale) {
  return std::abs(scale.mean) > 10 || scale.deviation > 10 || scale.deviation < 0.1;
}

Scale inverse(const Scale& scale) {
  return {.mean = -scale.mean / scale.deviation, .deviation = 1 / scale.deviation};
}

at::Tensor column_of(const std::vector<Scale>& scales, double Scale::* member) {
  std::vector<double> values(scales.size());
  std::ranges::transform(scales, values.begin(), member);
  return at::tensor(at::ArrayRef<double>(values));
}

/// The weights of x -> model((x - mean) / deviation) * target.deviation + target.mean.
NamedTensors absorb(NamedTensors weights, const std::vector<Scale>& inputs, const Scale& target) {
  const bool one_layer = weights.contains("weight");
  const std::string first = one_layer ? "" : "fc1.";
  const std::string last = one_layer ? "" : concat("fc", weights.size() / 2, '.');
  for (auto& [name, tensor] : weights) {
    tensor = tensor.detach().cpu().to(at::kDouble);
  }
  weights.at(first + "weight").div_(column_of(inputs, &Scale::deviation));
  weights.at(first + "bias").sub_(weights.at(first + "weight").mv(column_of(inputs, &Scale::mean)));
  weights.at(last + "weight").mul_(target.deviation);
  weights.at(last + "bias").mul_(target.deviation).add_(target.mean);
  for (auto& [name, tensor] : weights) {
    tensor = tensor.to(at::kFloat);
  }
  return weights;
}

}  // namespace

Standardizer::Standardizer(const Dataset& table, bool with_targets)
    : inputs_(
          measure(table.train.values, static_cast<std::size_t>(element_count(table.train.shape)))),
      target_(with_targets ? measure(table.train.targets, 1).front() : Scale()) {
  std::fill(inputs_.end() - table.encoding.category_count(), inputs_.end(), Scale());
}

Standardizer::Standardizer(const NamedTensors& state) {
  const at::Tensor table = at::stack({state.at("mean"), state.at("deviation")}, 1);
  const auto scales = table.accessor<double, 2>();
  for (std::int64_t i = 0; i < scales.size(0); ++i) {
    inputs_.push_back({.mean = scales[i][0], .deviation = scales[i][1]});
  }
  target_ = {.mean = state.at("target_mean").item<double>(),
             .deviation = state.at("target_deviation").item<double>()};
}

NamedTensors Standardizer::state_dict() const {
  return {{"mean", column_of(inputs_, &Scale::mean)},
          {"deviation", column_of(inputs_, &Scale::deviation)},
          {"target_mean", column_of({target_}, &Scale::mean)},
          {"target_deviation", column_of({target_}, &Scale::deviation)}};
}

bool Standardizer::is_needed() const {
  return std::ranges::any_of(inputs_, is_far_off) || is_far_off(target_);
}

void Standardizer::apply(Dataset& table) const {
  if (table.train.shape != Shape{std::ssize(inputs_)}) {
    throw Error("the data has inputs of shape ", shape_text(table.train.shape),
                ", but the weights are for ", inputs_.size(), " columns; give the same features");
  }
  for (Examples* part : {&table.train, &table.validation, &table.test}) {
    standardize(part->values, inputs_);
    standardize(part->targets, {target_});
  }
}

NamedTensors Standardizer::to_table_units(NamedTensors weights) const {
  return absorb(std::move(weights), inputs_, target_);
}

NamedTensors Standardizer::to_standard_units(NamedTensors weights) const {
  std::vector<Scale> inverses(inputs_.size());
  std::ranges::transform(inputs_, inverses.begin(), inverse);
  return absorb(std::move(weights), inverses, inverse(target_));
}

}  // namespace jobq::ml
