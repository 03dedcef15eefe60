#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

const Objective lowest_loss{.metric = "loss"};

class RetentionTest : public QueueTest {
 protected:
  /// Saves a checkpoint for each loss, and returns the places of those that are kept, from 1.
  std::vector<int> kept_of(const std::vector<std::optional<double>>& losses, Retention retention) {
    const TaskId task = add({.retention = std::move(retention)});
    worker.claim();
    std::vector<fs::path> saved;
    for (const std::optional<double>& loss : losses) {
      saved.push_back(checkpoint(worker, task, loss ? Metrics{{"loss", *loss}} : Metrics()));
      worker.exchange();
    }
    worker.finish(task);
    std::vector<int> kept;
    for (int place = 1; const fs::path& path : saved) {
      if (fs::exists(path)) {
        kept.push_back(place);
      }
      ++place;
    }
    return kept;
  }

  PaperWorker worker{store};
};

TEST_F(RetentionTest, KeepsTheBestAndAlwaysTheLatest) {
  EXPECT_THAT(kept_of({3, 7, 5}, {.keep = 2, .best = lowest_loss}), ElementsAre(1, 3));
  EXPECT_THAT(kept_of({3, 5, 7}, {.keep = 2, .best = lowest_loss}), ElementsAre(1, 2, 3));
  EXPECT_THAT(kept_of({3, 9, 5, 4}, {.keep = 1, .best = {{.metric = "loss", .maximise = true}}}),
              ElementsAre(2, 4));
}

TEST_F(RetentionTest, WithoutAnObjectiveKeepsTheNewestAndWithoutACountAll) {
  EXPECT_THAT(kept_of({1, 2, 3}, {.keep = 1}), ElementsAre(3));
  EXPECT_THAT(kept_of({1, 2, 3}, {.best = lowest_loss}), ElementsAre(1, 2, 3));
}

TEST_F(RetentionTest, AScoreThatIsNotFiniteIsTheWorstAndAMissingOneIsNotJudged) {
  EXPECT_THAT(
      kept_of({std::nullopt, 9, -INFINITY, NAN, std::nullopt}, {.keep = 1, .best = lowest_loss}),
      ElementsAre(1, 2, 5));
}

TEST_F(RetentionTest, AgreesWithSortingThemAll) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): it is to repeat.
  for (int keep = 1; keep <= 4; ++keep) {
    std::vector<std::optional<double>> losses;
    std::vector<int> places;
    for (int place = 1; place <= 12; ++place) {
      losses.emplace_back(random() % 5);
      places.push_back(place);
    }
    std::ranges::sort(places, {}, [&](int place) { return std::pair(losses[place - 1], -place); });
    std::set<int> best(places.begin(), places.begin() + keep);
    best.insert(12);

    EXPECT_THAT(kept_of(losses, {.keep = keep, .best = lowest_loss}),
                testing::ElementsAreArray(best));
  }
}

}  // namespace
}  // namespace jobq::store
