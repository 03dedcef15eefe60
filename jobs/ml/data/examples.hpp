#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "jobs/ml/formats/shared_bytes.hpp"

namespace jobq::ml {

using Shape = std::vector<std::int64_t>;
using Rows = std::span<const std::int64_t>;
/// Given the targets of all rows, returns at least one row, in rising order.
using RowChoice = std::function<std::vector<std::int64_t>(const std::vector<float>& targets)>;

/// Inputs with their targets. The inputs are in `pixels` or in `values`, or else still in `files`.
struct Examples {
  Shape shape;                     ///< Of one input: [features] or [channels, height, width].
  SharedBytes pixels;              ///< [size, shape...], one byte each, to be normalised
  std::vector<float> values;       ///< [size, shape...], used as they are
  std::vector<float> targets;      ///< [size]: numbers or class indexes
  std::vector<std::string> files;  ///< [size]: the path of each image, if it has a file of its own
  /// [size]: each one's row in its table, or index in its array. If empty, they are 0, 1 and so on.
  std::vector<std::int64_t> numbers;
  /// [size]: where each one is in `pixels`, if that holds others too. Otherwise empty.
  std::vector<std::int64_t> places;

  [[nodiscard]] std::int64_t size() const { return std::ssize(targets); }
  [[nodiscard]] Examples subset(Rows rows) const;

  /// A subset that shares `pixels`, so that splitting a large set costs neither time nor memory.
  [[nodiscard]] Examples selection(Rows rows) const;
};

std::int64_t element_count(const Shape& shape);

/// The `size` rows from `offset` on, or as many as are left.
Rows batch_at(Rows rows, std::int64_t offset, std::int64_t size);

/// A random share of `count` rows, at least one, in their own order; and the rest.
struct RowSplit {
  std::vector<std::int64_t> chosen;
  std::vector<std::int64_t> rest;
};
RowSplit split_rows(std::int64_t count, double share, std::uint64_t seed);

/// The same for `rows` that are shuffled already.
RowSplit split_rows(Rows rows, double share);

}  // namespace jobq::ml
