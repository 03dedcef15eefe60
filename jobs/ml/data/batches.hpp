#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/data/image_batch.hpp"

namespace jobq::ml {

/// The rows of each batch.
using RowLists = std::vector<std::vector<std::int64_t>>;

/// The first `count` rows in batches of `size`, of which each of the `ranks` takes one in turn.
RowLists consecutive_batches(std::int64_t count, std::int64_t size, int rank = 0, int ranks = 1);

/// Fetches batches whose order is known ahead. Image files are decoded one batch ahead, so a set of
/// them may be larger than memory.
class Batches {
 public:
  /// `examples` must outlive it.
  Batches(const Examples& examples, RowLists lists, Augmentation augmentation = {});

  [[nodiscard]] bool done() const { return taken_ == lists_.size(); }

  /// With its inputs in memory. Throws Error.
  Examples next();

 private:
  void look_ahead();

  const Examples& examples_;
  RowLists lists_;
  Augmentation augmentation_;
  std::size_t taken_ = 0;
  std::unique_ptr<ImageBatch> coming_;
};

}  // namespace jobq::ml
