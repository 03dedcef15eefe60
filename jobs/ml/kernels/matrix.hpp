#pragma once

#include <cstddef>

namespace jobq::ml::kernels {

/// A view, whose element (row, column) is at `row * row_step + column * column_step`.
struct Matrix {
  const float* data;
  std::size_t rows;
  std::size_t columns;
  std::size_t row_step = columns;
  std::size_t column_step = 1;

  [[nodiscard]] float at(std::size_t row, std::size_t column) const {
    return data[row * row_step + column * column_step];
  }

  [[nodiscard]] Matrix transposed() const { return {data, columns, rows, column_step, row_step}; }
};

/// Writes the rows of `from`, each `row_step` after the last.
void copy(Matrix from, float* to, std::size_t row_step);

/// Writes the columns of `from`, whose own `column_step` is 1, each `row_step` after the last.
void transpose(Matrix from, float* to, std::size_t row_step);

/// `product` [left.rows, columns] = `left` times `right` [left.columns, columns].
///
/// For matrices that fit the cache. A BLAS first repacks them, which then takes as long as the
/// arithmetic.
void multiply(Matrix left, const float* right, std::size_t columns, float* product);

/// Adds `share` times that product to `sum`.
void add_product(float share, Matrix left, const float* right, std::size_t columns, float* sum);

/// A linear layer: `outputs` [batch, out] from `inputs` [batch, in], `weight` [out, in] and `bias`.
void linear(Matrix inputs, Matrix weight, const float* bias, float* outputs);

}  // namespace jobq::ml::kernels
