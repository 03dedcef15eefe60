#include "jobs/ml/optimizer.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_div.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/empty_like.h>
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

using Tensors = std::vector<at::Tensor>;

/// Parameters of one type, which LibTorch updates together: on a GPU, in a few launches for all.
struct Update {
  Tensors parameters;
  Tensors gradients;
  std::map<std::string, Tensors> state;
};

void sgd(const OptimizerSpec& spec, Update& update, double lr) {
  // A buffer of zeros makes the first step no special case.
  at::_fused_sgd_(update.parameters, update.gradients, update.state["momentum_buffer"],
                  spec.weight_decay, spec.momentum, lr,
                  /*dampening=*/0, /*nesterov=*/false, /*maximize=*/false, /*is_first_step=*/false);
}

void adam(const OptimizerSpec& spec, Update& update, double lr) {
  const auto run = [&](const auto&... arguments) {
    spec.name == "adamw" ? at::_fused_adamw_(arguments...) : at::_fused_adam_(arguments...);
  };
  at::_foreach_add_(update.state["step"], 1);
  run(update.parameters, update.gradients, update.state["exp_avg"], update.state["exp_avg_sq"],
      at::TensorList(), update.state["step"], lr, /*beta1=*/0.9, /*beta2=*/0.999, spec.weight_decay,
      /*eps=*/1e-8,
      /*amsgrad=*/false, /*maximize=*/false);
}

void adadelta(const OptimizerSpec& spec, Update& update, double lr) {
  RECORD_USER_SCOPE("jobq::adadelta");
  constexpr double rho = kernels::Adadelta::rho;
  constexpr double eps = kernels::Adadelta::eps;
  const Tensors& parameters = update.parameters;
  const Tensors& gradients = update.gradients;
  const Tensors& square_avg = update.state["square_avg"];
  const Tensors& acc_delta = update.state["acc_delta"];
  if (spec.weight_decay != 0) {
    at::_foreach_add_(gradients, parameters, spec.weight_decay);
  }
  if (std::ranges::all_of(parameters, is_plain_float)) {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const kernels::Adadelta fused{parameters[i].data_ptr<float>(), gradients[i].data_ptr<float>(),
                                    square_avg[i].data_ptr<float>(), acc_delta[i].data_ptr<float>(),
                                    static_cast<float>(lr)};
      Parts(parameters[i].numel(), Parts::many_elements)
          .run([&](std::size_t, kernels::Range range) { fused.step(range); });
    }
    return;
  }
  at::_foreach_mul_(square_avg, rho);
  at::_foreach_addcmul_(square_avg, gradients, gradients, 1 - rho);
  const Tensors deltas = at::_foreach_add(acc_delta, eps);
  at::_foreach_div_(deltas, at::_foreach_add(square_avg, eps));
  at::_foreach_sqrt_(deltas);
  at::_foreach_mul_(deltas, gradients);
  at::_foreach_mul_(acc_delta, rho);
  at::_foreach_addcmul_(acc_delta, deltas, deltas, 1 - rho);
  at::_foreach_add_(parameters, deltas, -lr);
}

/// The fused kernels walk the memory of a parameter, its gradient and its state side by side.
at::Tensor laid_out_like(const at::Tensor& parameter, const at::Tensor& gradient) {
  for (std::int64_t i = 0; i < parameter.dim(); ++i) {
    if (parameter.size(i) > 1 && parameter.stride(i) != gradient.stride(i)) {
      return at::empty_like(parameter).copy_(gradient);
    }
  }
  return gradient.strides() == parameter.strides()
             ? gradient
             : gradient.as_strided(parameter.sizes(), parameter.strides());
}

}  // namespace

Optimizer::Optimizer(OptimizerSpec spec, const NamedTensors& parameters) : spec_(std::move(spec)) {
  for (const auto& [name, parameter] : parameters) {
    if (!parameter.requires_grad()) {
      continue;
    }
    // The fused kernels walk memory in order, and zeros_like gives the state a dense parameter's
    // layout.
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
  std::map<at::ScalarType, Update> updates;
  for (const Slot& slot : slots_) {
    // Cleared at once, so that a parameter that has two names is updated once.
    const at::Tensor gradient = std::exchange(slot.parameter.mutable_grad(), at::Tensor());
    if (!gradient.defined()) {
      continue;
    }
    Update& update = updates[slot.parameter.scalar_type()];
    update.parameters.push_back(slot.parameter);
    update.gradients.push_back(laid_out_like(slot.parameter, gradient.to_dense()));
    for (const auto& [key, tensor] : slot.state) {
      update.state[key].push_back(tensor);
    }
  }
  for (auto& [type, update] : updates) {
    if (spec_.name == "sgd") {
      sgd(spec_, update, learning_rate);
    } else if (spec_.name == "adadelta") {
      adadelta(spec_, update, learning_rate);
    } else {
      adam(spec_, update, learning_rate);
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
