#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "jobs/ml/data/examples.hpp"

namespace jobq::ml {

/// The rows of each batch.
using RowLists = std::vector<std::vector<std::int64_t>>;

/// The first `count` rows in batches of `size`, of which each of the `ranks` takes one in turn.
RowLists consecutive_batches(std::int64_t count, std::int64_t size, int rank = 0, int ranks = 1);

/// Fetches batches whose order is known ahead.
class Batches {
 public:
  /// `examples` must outlive it.
  Batches(const Examples& examples, RowLists lists);

  [[nodiscard]] bool done() const { return taken_ == lists_.size(); }

  /// With its inputs in memory.
  Examples next();

 private:
  const Examples& examples_;
  RowLists lists_;
  std::size_t taken_ = 0;
};

}  // namespace jobq::ml
