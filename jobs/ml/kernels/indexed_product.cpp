#include "jobs/ml/kernels/indexed_product.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "jobs/ml/kernels/simd.hpp"

namespace jobq::ml::kernels {
namespace {

// A panel of `right` stays in the first-level cache, and a block's rows in the second.
constexpr std::size_t block_terms = 128;
constexpr std::size_t block_rows = 384;
constexpr std::size_t widest_panel = 4 * lanes<Floats16>;

/// Some columns of a product that has at most `block_terms` terms.
template <typename V, std::size_t Vectors>
struct Panel {
  static constexpr std::size_t width = Vectors * lanes<V>;

  IndexedProduct block;
  std::size_t column;
  float* packed;  ///< [terms, width]

  /// Only a panel of one vector may reach past the last column.
  [[nodiscard]] bool is_whole() const { return Vectors > 1 || column + width <= block.columns; }

  V read(const float* row, std::size_t vector) const {
    if (is_whole()) {
      return load<V>(row + column + vector * lanes<V>);
    }
    std::array<float, width> some{};
    std::copy(row + column, row + block.columns, some.begin());
    return load<V>(some.data());
  }

  void write(float* row, std::size_t vector, V values) const {
    if (is_whole()) {
      store(row + column + vector * lanes<V>, values);
      return;
    }
    std::array<float, width> some{};
    store(some.data(), values);
    std::copy_n(some.begin(), block.columns - column, row + column);
  }

  void pack() const {
    for (std::size_t k = 0; k < block.right_rows.size(); ++k) {
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Vectors; ++v) {
        store(packed + k * width + v * lanes<V>, read(block.right + block.right_rows[k], v));
      }
    }
  }

  /// As many rows as have their sums fit the registers.
  template <std::size_t Rows>
  void tile(std::size_t row) const {
    std::array<const float*, Rows> left{};
#pragma GCC unroll 8
    for (std::size_t r = 0; r < Rows; ++r) {
      left[r] = block.left + block.left_rows[row + r];
    }
    std::array<std::array<V, Vectors>, Rows> sums{};
    const float* right = packed;
    for (const std::ptrdiff_t term : block.left_columns) {
#pragma GCC unroll 8
      for (std::size_t r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
        for (std::size_t v = 0; v < Vectors; ++v) {
          sums[r][v] += left[r][term] * load<V>(right + v * lanes<V>);
        }
      }
      right += width;
    }
#pragma GCC unroll 8
    for (std::size_t r = 0; r < Rows; ++r) {
      float* const result = block.result + block.result_rows[row + r];
      const float* const start = block.start != nullptr ? block.start : result;
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Vectors; ++v) {
        write(result, v, read(start, v) + sums[r][v]);
      }
    }
  }

  template <std::size_t Rows>
  void tiles_from(std::size_t row) const {
    for (; row + Rows <= block.left_rows.size(); row += Rows) {
      tile<Rows>(row);
    }
    if constexpr (Rows > 1) {
      tiles_from<std::bit_floor(Rows - 1)>(row);
    }
  }
};

/// Computes the columns from `column` on, in ever narrower panels.
template <typename V, std::size_t Vectors>
void panels_from(const IndexedProduct& block, std::size_t column, float* packed) {
  constexpr std::size_t width = Vectors * lanes<V>;
  constexpr std::size_t registers = lanes<V> == 16 ? 24 : 12;  // Those that can hold sums.
  for (; column + (Vectors > 1 ? width : 1) <= block.columns; column += width) {
    const Panel<V, Vectors> panel{block, column, packed};
    panel.pack();
    panel.template tiles_from<std::min<std::size_t>(registers / Vectors, 8)>(0);
  }
  if constexpr (Vectors > 1) {
    panels_from<V, Vectors / 2>(block, column, packed);
  }
}

/// One of the `parts` nearly equal parts of `all`.
Offsets part_of(Offsets all, std::size_t part, std::size_t parts) {
  const std::size_t begin = all.size() * part / parts;
  return all.subspan(begin, all.size() * (part + 1) / parts - begin);
}

Offsets rows_from(Offsets all, std::size_t row) {
  return all.subspan(row, std::min(block_rows, all.size() - row));
}

}  // namespace

void IndexedProduct::compute() const {
  alignas(64) std::array<float, block_terms * widest_panel> packed;
  const std::size_t parts =
      std::max<std::size_t>((left_columns.size() + block_terms - 1) / block_terms, 1);
  for (std::size_t row = 0; row < left_rows.size(); row += block_rows) {
    for (std::size_t part = 0; part < parts; ++part) {
      const IndexedProduct block{.left = left,
                                 .left_rows = rows_from(left_rows, row),
                                 .left_columns = part_of(left_columns, part, parts),
                                 .right = right,
                                 .right_rows = part_of(right_rows, part, parts),
                                 .result = result,
                                 .result_rows = rows_from(result_rows, row),
                                 .columns = columns,
                                 .start = part == 0 ? start : nullptr};
      vectorized(
          [&]<typename V>() { panels_from<V, lanes<V> == 16 ? 4 : 2>(block, 0, packed.data()); });
    }
  }
}

}  // namespace jobq::ml::kernels
