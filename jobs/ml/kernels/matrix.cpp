#include "jobs/ml/kernels/matrix.hpp"

#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "jobs/ml/kernels/simd.hpp"

namespace jobq::ml::kernels {
namespace {

struct Multiplication {
  Matrix left;
  const float* right;
  std::size_t columns;
  float* product;
  std::optional<float> share;  ///< If given, this much of the product is added to what is there.

  /// A block of the product that fits the registers.
  template <typename V, std::size_t Rows, std::size_t Vectors>
  void block(std::size_t row, std::size_t column) const {
    std::array<std::array<V, Vectors>, Rows> sums{};
    for (std::size_t k = 0; k < left.columns; ++k) {
#pragma GCC unroll 8
      for (std::size_t r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
        for (std::size_t v = 0; v < Vectors; ++v) {
          sums[r][v] += left.at(row + r, k) * load<V>(right + k * columns + column + v * lanes<V>);
        }
      }
    }
#pragma GCC unroll 8
    for (std::size_t r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
      for (std::size_t v = 0; v < Vectors; ++v) {
        float* const place = product + (row + r) * columns + column + v * lanes<V>;
        store(place, share ? load<V>(place) + *share * sums[r][v] : sums[r][v]);
      }
    }
  }

  /// Fills in blocks while they fit, and returns the next column.
  template <typename V, std::size_t Rows, std::size_t Vectors>
  std::size_t blocks(std::size_t row, std::size_t column) const {
    for (; column + Vectors * lanes<V> <= columns; column += Vectors * lanes<V>) {
      block<V, Rows, Vectors>(row, column);
    }
    return column;
  }

  /// Fills in the product from `row` on, with ever smaller blocks toward its edges.
  template <typename V, std::size_t Rows, std::size_t Vectors>
  void from(std::size_t row) const {
    for (; row + Rows <= left.rows; row += Rows) {
      std::size_t column = blocks<V, Rows, Vectors>(row, 0);
      column = blocks<V, Rows, 1>(row, column);
      column = blocks<Floats4, Rows, 1>(row, column);
      blocks<float, Rows, 1>(row, column);
    }
    if constexpr (Rows > 1) {
      from<V, std::bit_floor(Rows - 1), Vectors>(row);
    }
  }
};

void run(const Multiplication& multiplication) {
  vectorized([&]<typename V>() {
    const Multiplication local =
        multiplication;  // No store can change this, so it stays in registers.
    constexpr std::size_t vectors = lanes<V> == 16 ? 4 : 2;  // AVX-512 has twice the registers.
    if (local.columns >= vectors * lanes<V>) {
      local.from<V, 6, vectors>(0);
    } else {
      local.from<V, 8, 1>(0);  // It takes eight sums at once to keep the CPU busy.
    }
  });
}

/// The elements of `a` and `b` in turns, from those at `First` on.
template <std::size_t First, typename V, std::size_t... Lane>
V interleave(V a, V b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * lanes<V>)...);
}

template <typename V>
void transpose_square(const float* from, std::size_t from_step, float* to, std::size_t to_step) {
  constexpr std::size_t half = lanes<V> / 2;
  constexpr auto each_lane = std::make_index_sequence<lanes<V>>();
  std::array<V, lanes<V>> rows{};
#pragma GCC unroll 16
  for (std::size_t i = 0; i < lanes<V>; ++i) {
    rows[i] = load<V>(from + i * from_step);
  }
  // Each round moves one bit of an element's row number into its column number.
#pragma GCC unroll 4
  for (std::size_t bit = 1; bit < lanes<V>; bit *= 2) {
    const auto before = rows;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < half; ++i) {
      rows[2 * i] = interleave<0>(before[i], before[half + i], each_lane);
      rows[2 * i + 1] = interleave<half>(before[i], before[half + i], each_lane);
    }
  }
#pragma GCC unroll 16
  for (std::size_t i = 0; i < lanes<V>; ++i) {
    store(to + i * to_step, rows[i]);
  }
}

}  // namespace

void copy(Matrix from, float* to, std::size_t row_step) {
  for (std::size_t row = 0; row < from.rows; ++row) {
#pragma GCC unroll 4
    for (std::size_t column = 0; column < from.columns; ++column) {
      to[row * row_step + column] = from.at(row, column);
    }
  }
}

void transpose(Matrix from, float* to, std::size_t row_step) {
  vectorized([=]<typename V>() {
    const std::size_t step = from.row_step;
    const std::size_t rows = from.rows - from.rows % lanes<V>;
    const std::size_t columns = from.columns - from.columns % lanes<V>;
    for (std::size_t row = 0; row < rows; row += lanes<V>) {
      for (std::size_t column = 0; column < columns; column += lanes<V>) {
        transpose_square<V>(from.data + row * step + column, step, to + column * row_step + row,
                            row_step);
      }
    }
    const Matrix beside{from.data + columns, rows, from.columns - columns, step};
    const Matrix below{from.data + rows * step, from.rows - rows, from.columns, step};
    copy(beside.transposed(), to + columns * row_step, row_step);
    copy(below.transposed(), to + rows, row_step);
  });
}

void multiply(Matrix left, const float* right, std::size_t columns, float* product) {
  run({left, right, columns, product, std::nullopt});
}

void add_product(float share, Matrix left, const float* right, std::size_t columns, float* sum) {
  run({left, right, columns, sum, share});
}

void linear(Matrix inputs, Matrix weight, const float* bias, float* outputs) {
  // With an example in each lane, it is the batch that gets transposed, and not the larger weight.
  const std::size_t padded = (inputs.rows + usable_lanes() - 1) / usable_lanes() * usable_lanes();
  Scratch examples(inputs.columns * padded);
  Scratch sums(weight.rows * padded);
  copy(inputs.transposed(), examples.data(), padded);
  multiply(weight, examples.data(), padded, sums.data());
  for (std::size_t example = 0; example < inputs.rows; ++example) {
    for (std::size_t unit = 0; unit < weight.rows; ++unit) {
      outputs[example * weight.rows + unit] = sums.data()[unit * padded + example] + bias[unit];
    }
  }
}

}  // namespace jobq::ml::kernels
