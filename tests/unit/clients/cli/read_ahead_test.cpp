#include "clients/cli/read_ahead.hpp"

#include <cstdint>
#include <stdexcept>

#include <gtest/gtest.h>

namespace jobq::cli {
namespace {

store::TaskSource counting_to(std::size_t last, bool then_fails = false) {
  return read_ahead([=](const store::TaskSink& sink) {
    for (std::size_t line = 1; line <= last; ++line) {
      sink({.name = std::to_string(line)}, line);
    }
    if (then_fails) {
      throw std::range_error("bad line");
    }
  });
}

TEST(ReadAhead, GivesEveryTaskInOrder) {
  for (const std::size_t count : {0U, 1U, 127U, 128U, 384U, 1000U}) {
    std::size_t seen = 0;
    counting_to(count)([&](const TaskSpec& spec, std::size_t line) {
      ASSERT_EQ(line, ++seen);
      ASSERT_EQ(spec.name, std::to_string(line));
    });
    EXPECT_EQ(seen, count);
  }
}

TEST(ReadAhead, TheSourcesFailureComesAfterItsTasks) {
  std::size_t seen = 0;
  EXPECT_THROW(counting_to(500, true)([&](const TaskSpec&, std::size_t) { ++seen; }),
               std::range_error);
  EXPECT_EQ(seen, 500U);
}

TEST(ReadAhead, ARefusalStopsAnEndlessSource) {
  const auto refuse = [](const TaskSpec&, std::size_t) { throw std::domain_error("refused"); };
  EXPECT_THROW(counting_to(SIZE_MAX)(refuse), std::domain_error);
}

}  // namespace
}  // namespace jobq::cli
