#include "jobs/ml/data/random.hpp"

#include <array>
#include <numeric>
#include <random>
#include <utility>

namespace jobq::ml {

std::uint64_t derive_seed(std::int64_t seed, Stream stream, std::int64_t index) {
  constexpr std::int64_t word = std::int64_t{1} << 32U;  // seed_seq keeps 32 bits of each value.
  std::seed_seq mixer{seed, seed / word, static_cast<std::int64_t>(stream), index, index / word};
  std::array<std::uint32_t, 2> halves{};
  mixer.generate(halves.begin(), halves.end());
  return (std::uint64_t{halves[0]} << 32U) | halves[1];
}

std::vector<std::int64_t> row_numbers(std::int64_t count) {
  std::vector<std::int64_t> rows(static_cast<std::size_t>(count));
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<std::int64_t> shuffled_rows(std::int64_t count, std::uint64_t seed) {
  std::vector<std::int64_t> rows = row_numbers(count);
  std::mt19937_64 random(seed);
  for (std::size_t left = rows.size(); left > 1; --left) {
    std::swap(rows[left - 1], rows[random() % left]);
  }
  return rows;
}

}  // namespace jobq::ml
