#include "jobs/ml/kernels/resample.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/ml/kernels/simd.hpp"

namespace jobq::ml::kernels {
namespace {

using Ints4 = int __attribute__((vector_size(16)));

/// Along one axis, each output is a weighted sum of `count` neighbouring inputs.
struct Taps {
  Taps(double start, double length, std::size_t outputs)
      : begin(static_cast<std::size_t>(start)),
        inputs(static_cast<std::size_t>(std::ceil(start + length)) - begin) {
    const double step = length / static_cast<double>(outputs);
    const double reach = std::max(step, 1.0);
    count = std::min(static_cast<std::size_t>(std::ceil(2 * reach)), inputs);
    weights.resize(outputs * count);
    for (std::size_t i = 0; i < outputs; ++i) {
      const double centre = start - std::floor(start) + ((static_cast<double>(i) + 0.5) * step);
      const auto nearest = static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0));
      first.push_back(std::min(nearest, inputs - count));
      float* const own = &weights[i * count];
      float sum = 0;
      for (std::size_t tap = 0; tap < count; ++tap) {
        const double distance = std::abs(static_cast<double>(first[i] + tap) + 0.5 - centre);
        own[tap] = static_cast<float>(std::max(1 - (distance / reach), 0.0));
        sum += own[tap];
      }
      std::for_each_n(own, count, [&](float& weight) { weight /= sum; });
    }
  }

  std::size_t begin;
  std::size_t inputs;
  std::size_t count = 0;
  std::vector<std::size_t> first;  ///< [outputs], from `begin`
  std::vector<float> weights;      ///< [outputs, count]
};

/// Rows come first, since whole rows are added in wide vectors, and fewer are then left.
void blend_rows(Raster raster, const Taps& down, std::size_t y, std::vector<float>& line) {
  float* const sums = line.data();
  const std::size_t size = line.size();
  std::fill_n(sums, size, 0.0F);
  for (std::size_t tap = 0; tap < down.count; ++tap) {
    const std::uint8_t* const row = raster.pixels + ((down.first[y] + tap) * raster.row_bytes);
    const float weight = down.weights[(y * down.count) + tap];
    for (std::size_t i = 0; i < size; ++i) {
      sums[i] += weight * static_cast<float>(row[i]);
    }
  }
}

/// Writes a pixel for each output, `step` bytes apart, into three planes of `plane` bytes.
void blend_columns(const float* line, const Taps& across, char* to, std::ptrdiff_t step,
                   std::size_t plane) {
  const std::size_t count = across.count;
  const float* weights = across.weights.data();
  for (std::ptrdiff_t at = 0; const std::size_t first : across.first) {
    Floats4 sum = {0.5F, 0.5F, 0.5F, 0.5F};
    for (std::size_t tap = 0; tap < count; ++tap) {
      sum += *weights++ * load<Floats4>(line + (4 * (first + tap)));
    }
    const auto rounded = __builtin_convertvector(sum, Ints4);
    for (std::size_t channel = 0; channel < 3; ++channel) {
      (to + at)[channel * plane] = static_cast<char>(rounded[channel]);
    }
    at += step;
  }
}

}  // namespace

void resample(Raster raster, Box box, Turn turn, std::size_t side, char* planes) {
  const Taps across(box.left, box.width, side);
  const Taps down(box.top, box.height, side);
  raster.pixels += (down.begin * raster.row_bytes) + (4 * across.begin);
  const std::size_t column_step = turn.transposes ? side : 1;
  const std::size_t row_step = turn.transposes ? 1 : side;
  char* const origin = planes + (turn.mirrors_columns ? (side - 1) * column_step : 0);
  const auto step = static_cast<std::ptrdiff_t>(column_step) * (turn.mirrors_columns ? -1 : 1);
  std::vector<float> line(4 * across.inputs);
  vectorized([&]<typename>() {
    for (std::size_t y = 0; y < side; ++y) {
      blend_rows(raster, down, y, line);
      char* const to = origin + ((turn.mirrors_rows ? side - 1 - y : y) * row_step);
      blend_columns(line.data(), across, to, step, side * side);
    }
  });
}

}  // namespace jobq::ml::kernels
