#include "jobs/sweep/sampler.hpp"

#include <cmath>
#include <functional>
#include <ranges>

#include <gmock/gmock.h>

namespace jobq::sweep {
namespace {

using testing::ElementsAre;

Settings settings_of(const std::string& sampler, const std::string& space) {
  return read_settings(parse_json(R"({"goal": "loss:min", "seed": 1, "rungs": [1], "sampler": ")" +
                                  sampler + R"(", "space": )" + space + "}"));
}

/// One trial at a time. A loss of NaN stands for a failure.
std::vector<Trial> search(const Settings& settings, std::size_t count,
                          const std::function<double(const Point&)>& loss) {
  std::vector<Trial> trials;
  while (trials.size() < count) {
    const Point point = Sampler(settings, trials).next(trials.size()).value();
    const double score = loss(point);
    trials.push_back({.state = std::isnan(score) ? Trial::State::failed : Trial::State::succeeded,
                      .point = point,
                      .score = score});
  }
  return trials;
}

double best_of(const std::vector<Trial>& trials) {
  return std::ranges::min(trials, {}, &Trial::score).score.value();
}

const std::string mixed_space =
    R"json({"lr": "log(1e-6,1)", "drop": "uniform(0,1)", "n": "int(1,9)", "opt": ["a", "b", "c"]})json";

double bowl(const Point& point) {
  return std::pow(std::log10(point[0]) + 4, 2) + 9 * std::pow(point[1] - 0.7, 2) +
         std::abs(point[2] - 3) / 4 + (point[3] == 1 ? 0 : 0.5);
}

TEST(Random, IsSplitMix64WhateverTheLibrary) {
  // The reference's first output for the state 0.
  EXPECT_EQ(Random(0, 0).uniform(), static_cast<double>(0xE220A8397B1DCDAFU >> 11U) * 0x1p-53);
}

TEST(Sampler, ARandomTrialDependsOnlyOnTheSeedAndItsNumber) {
  Settings settings = settings_of("random", mixed_space);
  const std::vector<Trial> trials = search(settings, 8, bowl);

  EXPECT_EQ(Sampler(settings, {}).next(7), trials[7].point);
  settings.seed = 2;
  EXPECT_NE(Sampler(settings, {}).next(7), trials[7].point);
}

TEST(Sampler, TpeGetsFarCloserThanRandomSearch) {
  Settings tpe = settings_of("tpe", mixed_space);
  Settings random = settings_of("random", mixed_space);
  double tpe_sum = 0;
  double random_sum = 0;
  for (; tpe.seed <= 10; ++tpe.seed, ++random.seed) {
    tpe_sum += best_of(search(tpe, 80, bowl));
    random_sum += best_of(search(random, 80, bowl));
  }
  EXPECT_LT(tpe_sum, random_sum / 4);
}

TEST(Sampler, TpeKeepsAwayFromWhereTrialsFail) {
  const std::vector<Trial> trials =
      search(settings_of("tpe", R"json({"x": "uniform(0,1)", "y": "uniform(0,1)"})json"), 60,
             [](const Point& point) { return point[0] > 0.4 ? NAN : std::abs(point[1] - 0.5); });

  EXPECT_LT(std::ranges::count(trials | std::views::drop(10), Trial::State::failed, &Trial::state),
            15);
}

TEST(Sampler, ACutTrialCountsTheSameHoweverItEnded) {
  const Settings settings = settings_of("tpe", mixed_space);
  std::vector<Trial> trials = search(settings, 20, bowl);
  trials[3].milestones = {{.value = 9}};
  trials[3].cut_at = 0;
  trials[3].state = Trial::State::stopped;
  const auto after_a_stop = Sampler(settings, trials).next(20);

  trials[3].state = Trial::State::succeeded;
  trials[3].score = -1;
  EXPECT_EQ(Sampler(settings, trials).next(20), after_a_stop);
  trials[3].cut_at.reset();
  EXPECT_NE(Sampler(settings, trials).next(20), after_a_stop);
}

TEST(Sampler, NoPointIsRepeatedWhileOneIsUntried) {
  for (const char* sampler : {"tpe", "random"}) {
    const Settings settings = settings_of(sampler, R"json({"a": "int(1,20)", "b": [1, 2, 3]})json");
    const std::vector<Trial> trials =
        search(settings, 62, [](const Point& point) { return point[0] + point[1]; });
    std::set<Point> points;
    for (const Trial& trial : trials | std::views::take(60)) {
      points.insert(trial.point.value());
    }
    EXPECT_EQ(points.size(), 60) << sampler;
  }
}

TEST(Sampler, AGridGoesThroughItsUntriedPointsInOrderAndEnds) {
  const Settings settings = settings_of("grid", R"json({"a": "int(5,6)", "b": ["x", "y"]})json");
  const std::vector<Trial> trials = {{.point = Point{5, 1}}};
  Sampler sampler(settings, trials);

  EXPECT_THAT((std::vector{sampler.next(1), sampler.next(2), sampler.next(3), sampler.next(4)}),
              ElementsAre(Point{5, 0}, Point{6, 0}, Point{6, 1}, std::nullopt));
}

}  // namespace
}  // namespace jobq::sweep
