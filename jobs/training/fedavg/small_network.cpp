#include "jobs/training/fedavg/small_network.hpp"

#include <algorithm>

#include <ATen/Parallel.h>

#include "jobs/ml/data/random.hpp"

namespace jobq::training {
namespace {

/// In a layer. More outgrow the cache, and are better left to a BLAS.
constexpr std::int64_t most_weights = 256 * 1024;
constexpr std::int64_t test_batch_size = 48;

}  // namespace

std::optional<SmallNetwork> SmallNetwork::of(const Setup& setup) {
  const ml::Learner& learner = setup.learner;
  const bool is_perceptron =
      setup.model_name == "2nn" ||
      (setup.model_name == "mlp" && setup.record["dropout"].as<double>() == 0);
  if (!is_perceptron || !learner.device.is_cpu() || learner.amp || at::get_num_threads() > 1 ||
      learner.objective.loss != ml::Loss::cross_entropy || learner.preprocessing.resize > 0 ||
      learner.preprocessing.pixel_mean.size() > 1) {
    return std::nullopt;
  }
  const ml::NamedTensors parameters = learner.model->parameters();
  std::vector<ml::kernels::Perceptron::Parameters> layers;
  for (std::size_t layer = 1; layer <= parameters.size() / 2; ++layer) {
    const at::Tensor& weight = parameters.at(ml::concat("fc", layer, ".weight"));
    if (weight.numel() > most_weights) {
      return std::nullopt;
    }
    layers.push_back({.weight = weight.data_ptr<float>(),
                      .bias = parameters.at(ml::concat("fc", layer, ".bias")).data_ptr<float>(),
                      .inputs = static_cast<std::size_t>(weight.size(1)),
                      .outputs = static_cast<std::size_t>(weight.size(0))});
  }
  return SmallNetwork(layers, learner.preprocessing);
}

SmallNetwork::SmallNetwork(const std::vector<ml::kernels::Perceptron::Parameters>& layers,
                           ml::Preprocessing preprocessing)
    : perceptron_(layers), preprocessing_(std::move(preprocessing)) {}

void SmallNetwork::gather(const ml::Examples& examples, ml::Rows rows) {
  const auto width = static_cast<std::size_t>(ml::element_count(examples.shape));
  inputs_.resize(rows.size() * width);
  classes_.clear();
  for (const std::size_t row : rows) {
    float* const input = &inputs_[classes_.size() * width];
    if (examples.pixels.empty()) {
      std::copy_n(&examples.values[row * width], width, input);
    } else {
      const auto place =
          examples.places.empty() ? row : static_cast<std::size_t>(examples.places[row]);
      preprocessing_.normalize(examples.pixels.view().substr(place * width, width), input);
    }
    classes_.push_back(examples.targets[row]);
  }
}

double SmallNetwork::descend(const ml::Examples& examples, ml::Rows rows, double lr) {
  gather(examples, rows);
  return perceptron_.descend(inputs_.data(), classes_, static_cast<float>(lr)).loss /
         std::ssize(rows);
}

ml::Tally SmallNetwork::score(const ml::Examples& examples) {
  const std::vector<std::int64_t> all = ml::row_numbers(examples.size());
  ml::Tally tally;
  for (; tally.examples < examples.size(); tally.examples += std::ssize(classes_)) {
    gather(examples, ml::batch_at(all, tally.examples, test_batch_size));
    const auto [loss, correct] = perceptron_.score(inputs_.data(), classes_);
    tally.loss += loss;
    tally.correct += correct;
  }
  return tally;
}

}  // namespace jobq::training
