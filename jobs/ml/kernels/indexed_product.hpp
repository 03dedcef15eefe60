// A product of matrices whose rows and columns lie wherever tables say. The patches of an image
// are such a matrix, so a convolution needs no copy of them.
#pragma once

#include <cstddef>
#include <span>

namespace jobq::ml::kernels {

using Offsets = std::span<const std::ptrdiff_t>;

/// For each row r, and each c below `columns`, adds up over k:
///
///     left[left_rows[r] + left_columns[k]] * right[right_rows[k] + c]
///
/// into `result[result_rows[r] + c]`.
struct IndexedProduct {
  const float* left;
  Offsets left_rows;
  Offsets left_columns;
  const float* right;
  Offsets right_rows;
  float* result;
  Offsets result_rows;
  std::size_t columns;
  const float* start = nullptr;  ///< What each row starts from; if null, from what it holds.

  void compute() const;
};

}  // namespace jobq::ml::kernels
