#include "jobs/ml/pretrained.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ATen/ops/cat.h>
#include <ATen/ops/one_hot.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/models/resnet_layout.hpp"
#include "jobs/ml/weights.hpp"

namespace jobq::ml {
namespace {

constexpr double statistics_momentum = 0.1;  // PyTorch's, for batch normalisation.

std::vector<at::Tensor> running_statistics(const Model& model) {
  std::vector<at::Tensor> statistics;
  for (const auto& [name, buffer] : model.buffers()) {
    if (name.ends_with("running_mean") || name.ends_with("running_var")) {
      statistics.push_back(buffer);
    }
  }
  return statistics;
}

/// Descends with momentum on all of `features` [examples, width] and `wanted` [examples, classes].
/// Stopping early is what keeps the weights small. Returns the weight and the bias.
std::pair<at::Tensor, at::Tensor> regress(const at::Tensor& features, const at::Tensor& wanted) {
  constexpr int steps = 100;
  const at::Tensor mean = features.mean(0);
  const at::Tensor spread = features.sub(mean).square().sum(1).mean().sqrt().clamp_min(1e-6);
  const at::Tensor x = features.sub(mean).div(spread);
  // With rows of length 1, the largest class bounds the loss's curvature.
  const at::Tensor rate = wanted.sum(0).max().reciprocal();
  at::Tensor weight = x.new_zeros({wanted.size(1), x.size(1)});
  const at::Tensor velocity = weight.clone();
  const at::Tensor prior = wanted.sum(0).add(1).log();
  const at::Tensor bias = prior.sub(prior.mean());
  for (int step = 0; step < steps; ++step) {
    const at::Tensor errors = bias.addmm(x, weight.t()).softmax(1).sub_(wanted);
    weight.sub_(velocity.mul_(0.9).add_(errors.t().mm(x)).mul(rate));
  }
  weight.div_(spread);
  return {weight, bias.sub(weight.mv(mean))};
}

}  // namespace

std::optional<SavedResNet> recognize_resnet(const std::filesystem::path& weights) {
  const NamedTensors tensors = read_weights(weights);
  // By its end, as wrappers add prefixes.
  const auto find = [&](const std::string& name) {
    return std::ranges::find_if(tensors, [&](const auto& e) { return e.first.ends_with(name); });
  };
  const auto has = [&](const auto&... parts) { return find(concat(parts...)) != tensors.end(); };
  for (const ResNetLayout& layout : resnet_layouts) {
    const int depth = layout.depths[2];
    if (has("layer3.", depth - 1, ".bn1.weight") && !has("layer3.", depth, ".bn1.weight") &&
        has("layer3.0.conv3.weight") == layout.has_bottlenecks) {
      const auto head = find(concat(head_prefix, "weight"));
      const bool has_head = head != tensors.end() && head->second.dim() == 2;
      return SavedResNet{.model = layout.name, .classes = has_head ? head->second.size(0) : 0};
    }
  }
  return std::nullopt;
}

void fit_head(const Learner& learner, Batches batches) {
  const c10::NoGradGuard no_grad;
  const std::vector<at::Tensor> statistics = running_statistics(*learner.model);
  std::ranges::for_each(statistics, &at::Tensor::zero_);
  learner.model->set_training(true);
  std::vector<at::Tensor> features;
  std::vector<float> targets;
  while (!batches.done()) {
    const Examples batch = batches.next();
    features.push_back(
        learner.model->features(inputs_of(batch, learner.preprocessing, learner.device)));
    targets.insert(targets.end(), batch.targets.begin(), batch.targets.end());
  }
  for (const at::Tensor& average : statistics) {
    average.div_(1 - std::pow(1 - statistics_momentum, features.size()));  // It began at 0.
  }

  const at::Tensor classes = at::tensor(at::ArrayRef<float>(targets)).to(learner.device, at::kLong);
  const auto [weight, bias] =
      regress(at::cat(features), at::one_hot(classes, learner.objective.outputs).to(at::kFloat));
  const NamedTensors parameters = learner.model->parameters();
  parameters.at(concat(head_prefix, "weight")).copy_(weight);
  parameters.at(concat(head_prefix, "bias")).copy_(bias);
}

}  // namespace jobq::ml
