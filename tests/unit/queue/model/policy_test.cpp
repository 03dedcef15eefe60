#include <cmath>
#include <set>

#include <gmock/gmock.h>

#include "queue/model/next_state.hpp"
#include "queue/model/retention.hpp"

namespace jobq {
namespace {

using namespace std::chrono_literals;

Millis delay_after(int failures, TaskId task = 1, Millis backoff = 1s) {
  return next_state_after({.task = task}, Outcome::failed, {.failures = failures - 1},
                          {.retries = 10'000, .backoff = backoff})
      .delay;
}

auto with_jitter(Millis base) {
  return testing::AllOf(testing::Ge(base), testing::Le(base + base / 4));
}

TEST(Backoff, DoublesUpToACap) {
  EXPECT_THAT(delay_after(1), with_jitter(1s));
  EXPECT_THAT(delay_after(4), with_jitter(8s));
  EXPECT_THAT(delay_after(5000), with_jitter(10min));
  EXPECT_THAT(delay_after(3, 1, 2h), with_jitter(2h));
  EXPECT_EQ(delay_after(5000, 1, 0s), 0s);
}

TEST(Backoff, SpreadsTasksThatFailedTogether) {
  std::set<Millis> delays;
  for (TaskId task = 1; task <= 20; ++task) {
    delays.insert(delay_after(1, task));
  }
  EXPECT_EQ(delays.size(), 20);
}

/// Ids count from 1.
std::vector<ScoredCheckpoint> with_losses(const std::vector<std::optional<double>>& losses) {
  std::vector<ScoredCheckpoint> checkpoints;
  checkpoints.reserve(losses.size());
  for (const std::optional<double>& loss : losses) {
    checkpoints.push_back({.id = std::ssize(checkpoints) + 1,
                           .metrics = loss ? Metrics{{"loss", *loss}} : Metrics()});
  }
  return checkpoints;
}

const Objective lowest_loss{.metric = "loss"};

TEST(Retention, AMissingOrNonFiniteScoreNeverRanksBest) {
  const auto checkpoints = with_losses({std::nullopt, 9, -INFINITY, NAN, std::nullopt});

  EXPECT_EQ(best_checkpoint(checkpoints, lowest_loss), 2);
  EXPECT_EQ(best_checkpoint(checkpoints, {.metric = "loss", .maximise = true}), 2);
  EXPECT_EQ(best_checkpoint(checkpoints, {.metric = "accuracy"}), std::nullopt);
}

}  // namespace
}  // namespace jobq
