#include "jobs/training/fedavg/average.hpp"

#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/kernels/elementwise.hpp"
#include "jobs/ml/weights.hpp"

namespace jobq::training {
namespace {

/// Without its path, which may be that of a copy, and without advice that is meant for train.
std::string as_fault(std::string message, const std::filesystem::path& file) {
  if (message.starts_with(file.string())) {
    message.replace(0, file.string().size(), "its " + file.filename().string());
  }
  return message.substr(0, message.rfind("; check the parameters"));
}

bool is_usable(const at::Tensor& update, const at::Tensor& start) {
  // A finite sum settles it in one pass.
  if (!update.is_floating_point() || std::isfinite(update.sum().item<double>())) {
    return true;
  }
  // An infinity that was there from the start, as in an attention mask, is meant to be.
  return update.isfinite().logical_or_(update.eq(start)).all().item<bool>();
}

void add_weighted(const at::Tensor& term, double weight, const at::Tensor& sum) {
  if (term.scalar_type() == at::kFloat) {
    ml::kernels::add_weighted(
        {term.const_data_ptr<float>(), static_cast<std::size_t>(term.numel())}, weight,
        sum.data_ptr<double>());
  } else {
    sum.add_(term.to(at::kDouble).mul(weight));
  }
}

}  // namespace

Average::Average(ml::NamedTensors start) : start_(std::move(start)) {}

std::string Average::add(const std::filesystem::path& file, double examples) {
  if (!std::filesystem::is_regular_file(file)) {
    return "it wrote no weights";
  }
  ml::NamedTensors update;
  try {
    update = ml::read_weights_for(start_, file);
  } catch (const ml::Error& error) {
    return as_fault(error.what(), file);
  }
  for (const auto& [name, start] : start_) {
    at::Tensor& tensor = update.try_emplace(name, start).first->second;
    tensor = tensor.to(start.scalar_type()).contiguous();
    if (!is_usable(tensor, start)) {
      return "its " + quote(name) + " holds NaN or an infinity";
    }
  }

  for (const auto& [name, tensor] : update) {
    at::Tensor& sum = sums_[name];
    if (tensor.is_floating_point()) {
      sum = sum.defined() ? sum : tensor.new_zeros(tensor.sizes(), at::kDouble);
      add_weighted(tensor, examples, sum);
    } else {
      sum = sum.defined() ? sum.maximum(tensor) : tensor;
    }
  }
  examples_ += examples;
  return "";
}

ml::NamedTensors Average::mean() const {
  ml::NamedTensors mean;
  for (const auto& [name, sum] : sums_) {
    mean[name] =
        sum.is_floating_point() ? sum.div(examples_).to(start_.at(name).scalar_type()) : sum;
  }
  return mean;
}

at::Tensor step_towards(const at::Tensor& start, const at::Tensor& mean, const at::Tensor& velocity,
                        ServerStep step) {
  const at::Tensor gradient = start.to(at::kDouble).sub(mean).masked_fill_(start.eq(mean), 0);
  velocity.copy_(gradient.add_(velocity, step.momentum));
  return start.to(at::kDouble).sub(gradient, step.lr).to(start.scalar_type());
}

}  // namespace jobq::training
