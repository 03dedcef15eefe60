#include "jobs/ml/data/examples.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "jobs/ml/data/random.hpp"

namespace jobq::ml {
namespace {

template <typename Container>
Container gather(const auto& all, Rows rows, std::int64_t width) {
  Container chosen;
  if (!all.empty()) {
    chosen.reserve(rows.size() * static_cast<std::size_t>(width));
    for (const std::int64_t row : rows) {
      chosen.insert(chosen.end(), all.begin() + row * width, all.begin() + (row + 1) * width);
    }
  }
  return chosen;
}

}  // namespace

Examples Examples::subset(Rows rows) const {
  Examples chosen = selection(rows);
  chosen.pixels =
      gather<std::string>(pixels.view(), std::exchange(chosen.places, {}), element_count(shape));
  return chosen;
}

Examples Examples::selection(Rows rows) const {
  using Indexes = std::vector<std::int64_t>;
  return {.shape = shape,
          .pixels = pixels,
          .values = gather<std::vector<float>>(values, rows, element_count(shape)),
          .targets = gather<std::vector<float>>(targets, rows, 1),
          .files = gather<std::vector<std::string>>(files, rows, 1),
          .numbers = gather<Indexes>(numbers, rows, 1),
          .places = places.empty() && !pixels.empty() ? Indexes(rows.begin(), rows.end())
                                                      : gather<Indexes>(places, rows, 1)};
}

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Rows batch_at(Rows rows, std::int64_t offset, std::int64_t size) {
  const Rows rest = rows.subspan(static_cast<std::size_t>(offset));
  return rest.first(std::min(static_cast<std::size_t>(size), rest.size()));
}

RowSplit split_rows(std::int64_t count, double share, std::uint64_t seed) {
  return split_rows(shuffled_rows(count, seed), share);
}

RowSplit split_rows(Rows rows, double share) {
  const std::int64_t count = std::ssize(rows);
  std::vector<bool> is_chosen(rows.size());
  for (const std::int64_t row : batch_at(rows, 0, std::max(std::llround(share * count), 1LL))) {
    is_chosen[static_cast<std::size_t>(row)] = true;
  }
  RowSplit split;
  for (std::int64_t row = 0; row < count; ++row) {
    (is_chosen[static_cast<std::size_t>(row)] ? split.chosen : split.rest).push_back(row);
  }
  return split;
}

}  // namespace jobq::ml
