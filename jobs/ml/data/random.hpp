#pragma once

#include <cstdint>
#include <vector>

namespace jobq::ml {

/// The uses of randomness. Their numbers are part of what a seed means, so they never change.
enum class Stream : std::uint8_t {
  weights = 1,
  order,
  step,
  fraction,
  holdout,
  line,
  partition,
  participants,
  client,
  crop,
  head,
  validation
};

/// The seed for the `index`th use of a stream. With one for every epoch and step, a run's random
/// state follows from its position, on any device, and a checkpoint need not hold it.
std::uint64_t derive_seed(std::int64_t seed, Stream stream, std::int64_t index = 0);

/// 0 to count - 1, in order.
std::vector<std::int64_t> row_numbers(std::int64_t count);

/// 0 to count - 1, in an order that depends on the seed alone, unlike std::shuffle's.
std::vector<std::int64_t> shuffled_rows(std::int64_t count, std::uint64_t seed);

}  // namespace jobq::ml
