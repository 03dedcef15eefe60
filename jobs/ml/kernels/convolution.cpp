#include "jobs/ml/kernels/convolution.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "jobs/ml/kernels/indexed_product.hpp"
#include "jobs/ml/kernels/matrix.hpp"
#include "jobs/ml/kernels/simd.hpp"

namespace jobq::ml::kernels {
namespace {

using Index = std::ptrdiff_t;
using Axis = Convolution::Axis;

/// A pass computes target pixels from source pixels: y from x, or dx from dy.
enum class Direction : bool { forward, backward };

struct Tap {
  Index number;
  Index distance;  ///< Of its source pixel, from that of the first tap.

  auto operator<=>(const Tap&) const = default;
};

struct Place {
  Index target;
  Index source;  ///< Of the first tap.
};

/// The target pixels of one axis, by the taps that reach them from inside the source.
struct Bands {
  Index sources;
  Index targets;
  std::map<std::vector<Tap>, std::vector<Place>> places;

  Bands(const Axis& axis, Direction direction) : sources(axis.input), targets(axis.output()) {
    if (direction == Direction::backward) {
      std::swap(sources, targets);
    }
    for (Index target = 0; target < targets; ++target) {
      std::vector<Tap> taps;
      Index first = 0;
      for (Index tap = 0; tap < axis.taps; ++tap) {
        const Index source = source_of(axis, direction, target, tap);
        if (source >= 0 && source < sources) {
          first = taps.empty() ? source : first;
          taps.push_back({tap, source - first});
        }
      }
      places[taps].push_back({target, first});
    }
  }

  [[nodiscard]] bool uses(Index number) const {
    return std::ranges::any_of(places, [&](const auto& band) {
      return std::ranges::count(band.first, number, &Tap::number) > 0;
    });
  }

  /// Negative if the stride passes over it.
  static Index source_of(const Axis& axis, Direction direction, Index target, Index tap) {
    const Index shift = tap * axis.dilation - axis.padding;
    if (direction == Direction::forward) {
      return target * axis.stride + shift;
    }
    return (target - shift) % axis.stride == 0 ? (target - shift) / axis.stride : -1;
  }
};

/// Pixels that have the same taps, so that their patches are the rows of one matrix.
struct Region {
  std::vector<Index> patches;  ///< For each pixel, where its patch starts in the source.
  std::vector<Index> targets;  ///< For each pixel, where it is in the target.
  std::vector<Index> terms;    ///< For each tap and source channel, where it is in a patch.
  std::vector<Index> weights;  ///< For each of those, where its weights are.
};

/// How far apart a pass's weights are. Those for successive target channels are adjacent.
struct WeightSteps {
  Index tap;
  Index source_channel;
};

class Pass {
 public:
  Pass(const Convolution& shape, Direction direction)
      : rows_(shape.height, direction),
        columns_(shape.width, direction),
        taps_in_row_(shape.width.taps),
        source_channels_(direction == Direction::forward ? shape.inputs : shape.outputs),
        target_channels_(direction == Direction::forward ? shape.outputs : shape.inputs) {}

  [[nodiscard]] bool uses(Index tap) const {
    return rows_.uses(tap / taps_in_row_) && columns_.uses(tap % taps_in_row_);
  }

  /// Calls `work` with regions that hold each target pixel of the images once.
  template <typename Work>
  void for_each_region(Range images, WeightSteps steps, const Work& work) {
    constexpr Index most_pixels = 32768;  // Keeps the tables in the cache.
    const std::size_t group = most_pixels / (rows_.targets * columns_.targets) + 1;
    for (std::size_t first = images.begin; first < images.end; first += group) {
      for (const auto& [row_taps, rows] : rows_.places) {
        for (const auto& [column_taps, columns] : columns_.places) {
          list_terms(row_taps, column_taps, steps);
          list_pixels({first, std::min(first + group, images.end)}, rows, columns);
          work(region_);
        }
      }
    }
  }

 private:
  void list_terms(const std::vector<Tap>& rows, const std::vector<Tap>& columns,
                  WeightSteps steps) {
    region_.terms.resize(rows.size() * columns.size() * source_channels_);
    region_.weights.resize(region_.terms.size());
    Index* term = region_.terms.data();
    Index* weight = region_.weights.data();
    for (const Tap& row : rows) {
      for (const Tap& column : columns) {
        const Index pixel = (row.distance * columns_.sources + column.distance) * source_channels_;
        const Index tap = (row.number * taps_in_row_ + column.number) * steps.tap;
        for (Index channel = 0, count = source_channels_; channel < count; ++channel) {
          *term++ = pixel + channel;
          *weight++ = tap + channel * steps.source_channel;
        }
      }
    }
  }

  void list_pixels(Range images, const std::vector<Place>& rows,
                   const std::vector<Place>& columns) {
    region_.patches.resize((images.end - images.begin) * rows.size() * columns.size());
    region_.targets.resize(region_.patches.size());
    Index* patch = region_.patches.data();
    Index* target = region_.targets.data();
    for (auto image = static_cast<Index>(images.begin); std::cmp_less(image, images.end); ++image) {
      for (const Place& row : rows) {
        const Index source_row = (image * rows_.sources + row.source) * columns_.sources;
        const Index target_row = (image * rows_.targets + row.target) * columns_.targets;
        for (const Place& column : columns) {
          *patch++ = (source_row + column.source) * source_channels_;
          *target++ = (target_row + column.target) * target_channels_;
        }
      }
    }
  }

  Bands rows_;
  Bands columns_;
  Index taps_in_row_;
  Index source_channels_;
  Index target_channels_;
  Region region_;
};

/// The weights of some outputs as [taps, inputs, outputs], few enough to stay in the cache.
struct TransposedWeights {
  std::size_t taps;
  std::size_t inputs;
  std::size_t outputs;
  Scratch values;

  TransposedWeights(const Convolution& shape, Range channels)
      : taps(shape.height.taps * shape.width.taps),
        inputs(shape.inputs),
        outputs(std::min(channels.end - channels.begin, 64 * (1024 / (taps * inputs) + 1))),
        values(taps * inputs * outputs) {}

  float* of_tap(std::size_t tap) { return values.data() + tap * inputs * outputs; }

  [[nodiscard]] WeightSteps steps() const {
    return {.tap = static_cast<Index>(inputs * outputs),
            .source_channel = static_cast<Index>(outputs)};
  }
};

}  // namespace

// NOLINTBEGIN(readability-non-const-parameter): it misses writes through an aggregate.
void Convolution::forward(Share share, const float* x, const float* weight, const float* bias,
                          float* y) const {
  Pass pass(*this, Direction::forward);
  TransposedWeights some(*this, share.channels);
  Scratch zeros(some.outputs);
  const std::size_t patch = some.taps * some.inputs;
  for (std::size_t first = share.channels.begin; first < share.channels.end;
       first += some.outputs) {
    const std::size_t count = std::min(some.outputs, share.channels.end - first);
    for (std::size_t tap = 0; tap < some.taps; ++tap) {
      if (pass.uses(static_cast<Index>(tap))) {
        transpose({weight + first * patch + tap * some.inputs, count, some.inputs, patch},
                  some.of_tap(tap), some.outputs);
      }
    }
    pass.for_each_region(share.images, some.steps(), [&](const Region& region) {
      IndexedProduct{.left = x,
                     .left_rows = region.patches,
                     .left_columns = region.terms,
                     .right = some.values.data(),
                     .right_rows = region.weights,
                     .result = y + first,
                     .result_rows = region.targets,
                     .columns = count,
                     .start = bias != nullptr ? bias + first : zeros.data()}
          .compute();
    });
  }
}

void Convolution::input_gradient(Share share, const float* dy, const float* weight,
                                 float* dx) const {
  const auto [first, end] = share.channels;
  Scratch zeros(end - first);
  const WeightSteps steps{.tap = inputs, .source_channel = height.taps * width.taps * inputs};
  Pass(*this, Direction::backward).for_each_region(share.images, steps, [&](const Region& region) {
    IndexedProduct{.left = dy,
                   .left_rows = region.patches,
                   .left_columns = region.terms,
                   .right = weight + first,
                   .right_rows = region.weights,
                   .result = dx + first,
                   .result_rows = region.targets,
                   .columns = end - first,
                   .start = zeros.data()}
        .compute();
  });
}
// NOLINTEND(readability-non-const-parameter)

void Convolution::weight_gradient(Share share, const float* x, const float* dy,
                                  float* gradient) const {
  Pass pass(*this, Direction::forward);
  TransposedWeights sums(*this, share.channels);
  const std::size_t patch = sums.taps * sums.inputs;
  for (std::size_t first = share.channels.begin; first < share.channels.end;
       first += sums.outputs) {
    const std::size_t count = std::min(sums.outputs, share.channels.end - first);
    pass.for_each_region(share.images, sums.steps(), [&](const Region& region) {
      IndexedProduct{.left = x,
                     .left_rows = region.terms,
                     .left_columns = region.patches,
                     .right = dy + first,
                     .right_rows = region.targets,
                     .result = sums.values.data(),
                     .result_rows = region.weights,
                     .columns = count}
          .compute();
    });
    std::fill_n(gradient + first * patch, count * patch, 0);
    for (std::size_t tap = 0; tap < sums.taps; ++tap) {
      if (pass.uses(static_cast<Index>(tap))) {
        transpose({sums.of_tap(tap), sums.inputs, count, sums.outputs},
                  gradient + first * patch + tap * sums.inputs, patch);
        std::fill_n(sums.of_tap(tap), sums.inputs * sums.outputs, 0);
      }
    }
  }
}

}  // namespace jobq::ml::kernels
