#include "jobs/ml/data/batches.hpp"

#include <algorithm>
#include <utility>

#include "jobs/ml/data/random.hpp"

namespace jobq::ml {

RowLists consecutive_batches(std::int64_t count, std::int64_t size, int rank, int ranks) {
  const std::vector<std::int64_t> all = row_numbers(count);
  size = std::min(size, count);
  RowLists lists;
  for (std::int64_t offset = rank * size; offset < count; offset += ranks * size) {
    const Rows rows = batch_at(all, offset, size);
    lists.emplace_back(rows.begin(), rows.end());
  }
  return lists;
}

Batches::Batches(const Examples& examples, RowLists lists, Augmentation augmentation)
    : examples_(examples), lists_(std::move(lists)), augmentation_(augmentation) {
  look_ahead();
}

Examples Batches::next() {
  Examples batch = coming_ ? coming_->take() : examples_.subset(lists_.at(taken_));
  ++taken_;
  look_ahead();
  return batch;
}

void Batches::look_ahead() {
  coming_.reset();
  if (!examples_.files.empty() && !done()) {
    coming_ = std::make_unique<ImageBatch>(examples_, lists_[taken_], augmentation_);
  }
}

}  // namespace jobq::ml
