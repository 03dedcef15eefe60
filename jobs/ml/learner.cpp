#include "jobs/ml/learner.hpp"

#include <ATen/autocast_mode.h>
#include <c10/core/GradMode.h>

#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

/// Python's `with torch.autocast(device, torch.bfloat16, enabled)`.
class Autocast {
 public:
  Autocast(at::DeviceType device, bool enabled) : device_(device) {
    at::autocast::set_autocast_dtype(device_, at::kBFloat16);
    at::autocast::set_autocast_enabled(device_, enabled);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();  // Or the next step would reuse this one's casts of the weights.
  }

 private:
  at::DeviceType device_;
};

struct Prediction {
  at::Tensor outputs;  ///< [batch, classes] under cross-entropy, else [batch]
  at::Tensor targets;  ///< [batch]
};

Prediction predict(const Learner& learner, const Examples& batch) {
  const at::Tensor inputs = inputs_of(batch, learner.preprocessing, learner.device);
  const at::Tensor targets =
      sent_to(learner.device, at::tensor(at::ArrayRef<float>(batch.targets)));
  const Autocast autocast(learner.device.type(), learner.amp);
  const at::Tensor outputs = learner.model->forward(inputs).to(at::kFloat);

  // A TorchScript model may return anything, and a wrong shape could broadcast without an error.
  const bool has_classes = learner.objective.loss == Loss::cross_entropy;
  const bool fits = has_classes ? outputs.dim() == 2 && outputs.size(0) == batch.size() &&
                                      outputs.size(1) >= learner.objective.outputs
                                : outputs.numel() == batch.size();
  if (!fits) {
    throw Error("the model returns ", outputs.sizes(), ", but the data and the loss need [",
                batch.size(), ", ", learner.objective.outputs, "]; check the parameter 'loss'");
  }
  return has_classes ? Prediction{outputs, targets.to(at::kLong)}
                     : Prediction{outputs.flatten(), targets};
}

at::Tensor mean_loss(Loss loss, const Prediction& prediction) {
  const auto& [outputs, targets] = prediction;
  if (loss == Loss::cross_entropy) {
    return at::cross_entropy_loss(outputs, targets);
  }
  return loss == Loss::bce ? at::binary_cross_entropy_with_logits(outputs, targets)
                           : at::mse_loss(outputs, targets);
}

std::int64_t count_correct(Loss loss, const Prediction& prediction) {
  const auto& [outputs, targets] = prediction;
  if (loss == Loss::cross_entropy) {
    return outputs.argmax(1).eq(targets).sum().item<std::int64_t>();
  }
  return loss == Loss::bce ? outputs.gt(0).eq(targets.gt(0.5)).sum().item<std::int64_t>() : 0;
}

}  // namespace

at::Tensor Learner::backpropagate(const Examples& batch) const {
  model->set_training(true);
  const at::Tensor loss = mean_loss(objective.loss, predict(*this, batch));
  loss.backward();
  return loss.detach().to(at::kDouble).mul_(loss_factor);
}

at::Tensor Learner::score(const Examples& batch, Tally& tally) const {
  const c10::NoGradGuard no_grad;
  model->set_training(false);
  const Prediction prediction = predict(*this, batch);
  tally.loss += mean_loss(objective.loss, prediction).item<double>() * loss_factor * batch.size();
  tally.correct += count_correct(objective.loss, prediction);
  tally.examples += batch.size();
  return prediction.outputs;
}

}  // namespace jobq::ml
