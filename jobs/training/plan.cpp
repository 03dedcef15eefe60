#include "jobs/training/plan.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "jobs/ml/data/random.hpp"

namespace jobq::training {
namespace {

double usual_rate(const Params& params) {
  const auto optimizer = params.get<std::string>("optimizer");
  const double caution = params.find<bool>("fine_tune") == true ? 10 : 1;
  if (optimizer == "adadelta") {
    return 1 / caution;
  }
  return (optimizer == "sgd" ? 0.05 : 0.001) / caution;
}

}  // namespace

Plan::Plan(const Params& params, std::int64_t examples, bool lone_examples, int ranks)
    : seed_(params.get<std::int64_t>("seed")),
      rows_(ml::split_rows(examples, params.get<double>("fraction"),
                           ml::derive_seed(seed_, ml::Stream::fraction))
                .chosen),
      ranks_(ranks),
      batch_size_(ranks * std::min(params.get<std::int64_t>("batch_size"), std::ssize(rows_))),
      lone_examples_(lone_examples || batch_size_ == ranks),  // Then the user has asked for them.
      epochs_(params.find<std::int64_t>("epochs").value_or(1)),
      steps_(params.get<bool>("dry_run") ? 1 : params.find<std::int64_t>("steps")),
      shuffle_(params.get<bool>("shuffle")),
      crops_(params.get<bool>("crop")),
      flips_(params.get<bool>("flip")),
      first_rate_(params.find<double>("lr").value_or(usual_rate(params))),
      gamma_(params.get<double>("gamma")),
      step_size_(params.get<std::int64_t>("step_size")) {}

std::vector<std::int64_t> Plan::order(std::int64_t epoch) const {
  const std::uint64_t seed = ml::derive_seed(seed_, ml::Stream::order, epoch);
  std::vector<std::int64_t> order =
      shuffle_ ? ml::shuffled_rows(std::ssize(rows_), seed) : ml::row_numbers(std::ssize(rows_));
  for (std::int64_t& row : order) {
    row = rows_[static_cast<std::size_t>(row)];
  }
  return order;
}

ml::Rows Plan::batch(ml::Rows order, std::int64_t offset) const {
  return ml::batch_at(order, offset, batch_size(offset));
}

std::vector<std::int64_t> Plan::share(ml::Rows batch, int rank) const {
  const std::int64_t takers = std::min(ranks_, std::ssize(batch) / (lone_examples_ ? 1 : 2));
  std::vector<std::int64_t> rows;
  for (std::int64_t i = rank; rank < takers && i < std::ssize(batch); i += takers) {
    rows.push_back(batch[static_cast<std::size_t>(i)]);
  }
  return rows;
}

ml::Batches Plan::batches(const ml::Examples& examples, const Progress& progress, int rank) const {
  const std::vector<std::int64_t> rows = order(progress.epoch);
  const std::int64_t most = steps_left(progress);
  ml::RowLists lists;
  for (std::int64_t offset = progress.offset; examples_left(offset) > 0 && std::ssize(lists) < most;
       offset += batch_size(offset)) {
    lists.push_back(share(batch(rows, offset), rank));
  }
  return {examples,
          std::move(lists),
          {.crops = crops_,
           .flips = flips_,
           .seed = ml::derive_seed(seed_, ml::Stream::crop, progress.epoch)}};
}

ml::Batches Plan::sample(const ml::Examples& examples, std::int64_t count) const {
  constexpr std::int64_t most_in_a_batch = 64;
  count =
      std::min({count, std::ssize(rows_), std::min(steps_.value_or(count), count) * batch_size_});
  const std::vector<std::int64_t> order =
      ml::shuffled_rows(std::ssize(rows_), ml::derive_seed(seed_, ml::Stream::head));
  ml::RowLists lists(static_cast<std::size_t>((count + most_in_a_batch - 1) / most_in_a_batch));
  for (std::size_t i = 0; const std::int64_t place : ml::batch_at(order, 0, count)) {
    lists[i++ % lists.size()].push_back(rows_[static_cast<std::size_t>(place)]);
  }
  return {examples, std::move(lists)};
}

std::int64_t Plan::batch_size(std::int64_t offset) const {
  return std::min(batch_size_, examples_left(offset));
}

double Plan::learning_rate(std::int64_t epoch) const {
  const std::int64_t decays = epoch / step_size_;
  return first_rate_ * std::pow(gamma_, decays);
}

std::uint64_t Plan::step_seed(std::int64_t step, int rank) const {
  return ml::derive_seed(seed_, ml::Stream::step, step) + static_cast<std::uint64_t>(rank);
}

std::int64_t Plan::steps_left(const Progress& progress) const {
  if (steps_) {
    return std::max<std::int64_t>(*steps_ - progress.step, 0);
  }
  if (progress.epoch >= epochs_) {
    return 0;
  }
  return batches_in(examples_left(progress.offset)) +
         (epochs_ - progress.epoch - 1) * batches_in(epoch_size());
}

std::int64_t Plan::examples_left(std::int64_t offset) const {
  // From the offset, since a run may resume in mid-epoch with batches of another size.
  const std::int64_t left = std::max<std::int64_t>(std::ssize(rows_) - offset, 0);
  return !lone_examples_ && left % batch_size_ == 1 ? left - 1 : left;
}

std::int64_t Plan::batches_in(std::int64_t examples) const {
  return (examples + batch_size_ - 1) / batch_size_;
}

}  // namespace jobq::training
