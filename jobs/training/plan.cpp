#include "jobs/training/plan.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/data/random.hpp"

namespace jobq::training {
namespace {

double usual_rate(const std::string& optimizer) {
  if (optimizer == "adadelta") {
    return 1;
  }
  return optimizer == "sgd" ? 0.05 : 0.001;
}

}  // namespace

Plan::Plan(const Params& params, std::int64_t examples, bool lone_examples)
    : seed_(params.get<std::int64_t>("seed")),
      rows_(ml::split_rows(examples, params.get<double>("fraction"),
                           ml::derive_seed(seed_, ml::Stream::fraction))
                .chosen),
      batch_size_(std::min(params.get<std::int64_t>("batch_size"), std::ssize(rows_))),
      epoch_size_(std::ssize(rows_)),
      epochs_(params.find<std::int64_t>("epochs").value_or(1)),
      steps_(params.get<bool>("dry_run") ? 1 : params.find<std::int64_t>("steps")),
      shuffle_(params.get<bool>("shuffle")),
      first_rate_(
          params.find<double>("lr").value_or(usual_rate(params.get<std::string>("optimizer")))),
      gamma_(params.get<double>("gamma")),
      step_size_(params.get<std::int64_t>("step_size")) {
  if (!lone_examples && epoch_size_ % batch_size_ == 1) {
    --epoch_size_;
  }
}

std::vector<std::int64_t> Plan::order(std::int64_t epoch) const {
  const std::uint64_t seed = ml::derive_seed(seed_, ml::Stream::order, epoch);
  std::vector<std::int64_t> order =
      shuffle_ ? ml::shuffled_rows(std::ssize(rows_), seed) : ml::row_numbers(std::ssize(rows_));
  order.resize(static_cast<std::size_t>(epoch_size_));
  for (std::int64_t& row : order) {
    row = rows_[static_cast<std::size_t>(row)];
  }
  return order;
}

double Plan::learning_rate(std::int64_t epoch) const {
  const std::int64_t decays = epoch / step_size_;
  return first_rate_ * std::pow(gamma_, decays);
}

std::uint64_t Plan::step_seed(std::int64_t step) const {
  return ml::derive_seed(seed_, ml::Stream::step, step);
}

std::int64_t Plan::steps_left(const Progress& progress) const {
  if (steps_) {
    return std::max<std::int64_t>(*steps_ - progress.step, 0);
  }
  if (progress.epoch >= epochs_) {
    return 0;
  }
  return batches_in(epoch_size_ - progress.offset) +
         (epochs_ - progress.epoch - 1) * batches_in(epoch_size_);
}

std::int64_t Plan::batches_in(std::int64_t examples) const {
  return (std::max<std::int64_t>(examples, 0) + batch_size_ - 1) / batch_size_;
}

}  // namespace jobq::training
