#include "jobs/ml/optimizer.hpp"

#include <utility>

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/zeros_like.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/kernels/elementwise.hpp"
#include "jobs/ml/parallel.hpp"

namespace jobq::ml {
namespace {

NamedTensors initial_state(const OptimizerSpec& spec, const at::Tensor& parameter) {
  const auto zeros = [&] { return at::zeros_like(parameter); };
  if (spec.name == "sgd") {
    return spec.momentum == 0 ? NamedTensors() : NamedTensors{{"momentum_buffer", zeros()}};
  }
  if (spec.name == "adam" || spec.name == "adamw") {
    return {{"exp_avg", zeros()},
            {"exp_avg_sq", zeros()},
            {"step", parameter.new_zeros({}, at::kFloat)}};
  }
  if (spec.name == "adadelta") {
    return {{"square_avg", zeros()}, {"acc_delta", zeros()}};
  }
  throw Error("there is no optimizer ", quote(spec.name), "; give sgd, adam, adamw or adadelta");
}

void sgd(const OptimizerSpec& spec, const at::Tensor& parameter, const at::Tensor& gradient,
         const NamedTensors& state, double lr) {
  // A buffer of zeros makes the first step no special case.
  const auto buffers = state.empty() ? at::TensorList() : state.at("momentum_buffer");
  at::_fused_sgd_(parameter, gradient, buffers, spec.weight_decay, spec.momentum, lr,
                  /*dampening=*/0, /*nesterov=*/false, /*maximize=*/false, /*is_first_step=*/false);
}

void adam(const OptimizerSpec& spec, const at::Tensor& parameter, const at::Tensor& gradient,
          const NamedTensors& state, double lr) {
  const auto run = [&](const auto&... arguments) {
    spec.name == "adamw" ? at::_fused_adamw_(arguments...) : at::_fused_adam_(arguments...);
  };
  run(parameter, gradient, state.at("exp_avg"), state.at("exp_avg_sq"), at::TensorList(),
      state.at("step").add_(1), lr, /*beta1=*/0.9, /*beta2=*/0.999, spec.weight_decay, /*eps=*/1e-8,
      /*amsgrad=*/false, /*maximize=*/false);
}

void adadelta(const OptimizerSpec& spec, const at::Tensor& parameter, const at::Tensor& gradient,
              const NamedTensors& state, double lr) {
  RECORD_USER_SCOPE("jobq::adadelta");
  constexpr double rho = kernels::Adadelta::rho;
  constexpr double eps = kernels::Adadelta::eps;
  const at::Tensor& square_avg = state.at("square_avg");
  const at::Tensor& acc_delta = state.at("acc_delta");
  if (spec.weight_decay != 0) {
    gradient.add_(parameter, spec.weight_decay);
  }
  if (parameter.is_cpu() && parameter.scalar_type() == at::kFloat && parameter.is_contiguous() &&
      gradient.is_contiguous()) {
    const kernels::Adadelta fused{parameter.data_ptr<float>(), gradient.data_ptr<float>(),
                                  square_avg.data_ptr<float>(), acc_delta.data_ptr<float>(),
                                  static_cast<float>(lr)};
    Parts(parameter.numel(), Parts::many_elements).run([&](std::size_t, kernels::Range range) {
      fused.step(range);
    });
    return;
  }
  square_avg.mul_(rho).addcmul_(gradient, gradient, 1 - rho);
  const at::Tensor delta = acc_delta.add(eps).div_(square_avg.add(eps)).sqrt_().mul_(gradient);
  acc_delta.mul_(rho).addcmul_(delta, delta, 1 - rho);
  parameter.add_(delta, -lr);
}

}  // namespace

Optimizer::Optimizer(OptimizerSpec spec, const NamedTensors& parameters) : spec_(std::move(spec)) {
  for (const auto& [name, parameter] : parameters) {
    if (!parameter.requires_grad()) {
      continue;
    }
    // The fused kernels walk memory in order; autograd gives a dense parameter's layout to its
    // gradient, as zeros_like does to its state.
    if (!parameter.is_non_overlapping_and_dense()) {
      parameter.set_data(parameter.detach().contiguous());
    }
    slots_.push_back({name, parameter, initial_state(spec_, parameter)});
  }
  if (slots_.empty()) {
    throw Error("the model has no parameters to train");
  }
}

void Optimizer::step(double learning_rate) {
  const c10::NoGradGuard no_grad;
  for (const Slot& slot : slots_) {
    // Cleared at once, so that a parameter that has two names is updated once.
    const at::Tensor gradient = std::exchange(slot.parameter.mutable_grad(), at::Tensor());
    if (!gradient.defined()) {
      continue;
    }
    if (spec_.name == "sgd") {
      sgd(spec_, slot.parameter, gradient.to_dense(), slot.state, learning_rate);
    } else if (spec_.name == "adadelta") {
      adadelta(spec_, slot.parameter, gradient.to_dense(), slot.state, learning_rate);
    } else {
      adam(spec_, slot.parameter, gradient.to_dense(), slot.state, learning_rate);
    }
  }
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors all;
  for (const Slot& slot : slots_) {
    for (const auto& [key, tensor] : slot.state) {
      all.emplace(concat(slot.name, '.', key), tensor);
    }
  }
  return all;
}

}  // namespace jobq::ml
