#include "jobs/ml/ranks/replica.hpp"

#include <algorithm>
#include <utility>

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

namespace jobq::ml {
namespace {

using Tensors = std::vector<at::Tensor>;

constexpr std::size_t bucket_bytes = 25 << 20;  // As in DistributedDataParallel.

enum Note : std::size_t { loss_note, stop_note, first_slot_note };

/// Each once, though it may have several names.
Tensors trained_parameters(const Model& model) {
  Tensors trained;
  for (const auto& named : model.parameters()) {
    const auto is_same = [&](const at::Tensor& other) { return other.is_same(named.second); };
    if (named.second.requires_grad() && std::ranges::none_of(trained, is_same)) {
      trained.push_back(named.second);
    }
  }
  return trained;
}

/// Makes flat tensors of one type each, and returns views of them that are laid out like `shapes`.
/// The buckets never change, since the rounding of a sum depends on an element's place in them.
Tensors lay_out(const Tensors& shapes, Tensors& buckets) {
  Tensors views;
  for (auto next = shapes.begin(); next != shapes.end();) {
    const auto first = next;
    std::int64_t elements = 0;
    while (next != shapes.end() && next->dtype() == first->dtype() &&
           std::cmp_less(elements * first->element_size(), bucket_bytes)) {
      elements += (next++)->numel();
    }
    buckets.push_back(at::zeros(elements, first->options()));
    std::int64_t offset = 0;
    for (auto shape = first; shape != next; offset += (shape++)->numel()) {
      views.push_back(buckets.back().as_strided(shape->sizes(), shape->strides(), offset));
    }
  }
  return views;
}

}  // namespace

Replica::Replica(const Learner& learner, Group& group) : learner_(learner), group_(group) {
  if (group.size() == 1) {
    return;
  }
  Tensors shapes = trained_parameters(*learner.model);
  const std::size_t count = shapes.size();
  shapes.push_back(at::zeros(static_cast<std::int64_t>(first_slot_note + count), learner.device));
  const Tensors views = lay_out(shapes, buckets_);
  for (std::size_t i = 0; i < count; ++i) {
    slots_.push_back({shapes[i], views[i]});
  }
  notes_ = views.back();
}

Replica::Outcome Replica::backpropagate(const Examples& part, std::int64_t batch_size,
                                        bool (*wants_stop)()) {
  const at::Tensor loss =
      part.size() == 0 ? at::zeros({}, at::kDouble) : learner_.backpropagate(part);
  if (group_.size() == 1) {
    return {.loss = loss, .stop = wants_stop()};
  }

  const c10::NoGradGuard no_grad;
  const double share = static_cast<double>(part.size()) / batch_size;
  std::vector<float> notes(first_slot_note);
  for (Slot& slot : slots_) {
    const at::Tensor own = std::exchange(slot.parameter.mutable_grad(), at::Tensor());
    if (own.defined()) {
      slot.gradient.copy_(own.to_dense()).mul_(share);
    } else {
      slot.gradient.zero_();
    }
    notes.push_back(own.defined() ? 1 : 0);
  }
  notes[loss_note] = static_cast<float>(share * loss.item<double>() / learner_.loss_factor);
  notes[stop_note] = wants_stop() ? 1 : 0;
  notes_.copy_(at::tensor(at::ArrayRef<float>(notes)));

  for (const at::Tensor& bucket : buckets_) {
    group_.sum(bucket);
  }
  group_.broadcast(learner_.model->buffers());

  const at::Tensor summed = notes_.cpu();
  std::copy_n(summed.const_data_ptr<float>(), notes.size(), notes.begin());
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    // With a gradient of zeros, momentum and weight decay would move a parameter that nobody used.
    if (notes[first_slot_note + i] > 0) {
      slots_[i].parameter.mutable_grad() = slots_[i].gradient;
    }
  }
  return {.loss = at::scalar_tensor(notes[loss_note] * learner_.loss_factor, at::kDouble),
          .stop = notes[stop_note] > 0};
}

}  // namespace jobq::ml
