#include "workers/run/progress_bars.hpp"

#include <format>

#include <gmock/gmock.h>

namespace jobq::workers {
namespace {

std::string bar(int done, int total, const std::string& label = "") {
  return std::format("\r{}{:3}%|##  | {}/{} [00:01<00:02, 3.1it/s]", label, 100 * done / total,
                     done, total);
}

std::optional<double> progress_of(const std::string& output) {
  ProgressBars bars;
  bars.read(output);
  return bars.progress();
}

TEST(ProgressBars, TheLatestBarCountsUnlessItPreparesTheWork) {
  const std::string download = "\rmodel.bin:  90%|### | 9.00M/10.0M [00:01<00:00, 9.1MB/s]\n";

  EXPECT_EQ(progress_of(bar(9, 9, "Tokenising: ") + "\n" + bar(1, 8) + bar(2, 8)), 0.25);
  EXPECT_EQ(progress_of(bar(2, 8) + "\n" + download + bar(3, 4, "Loading weights: ")), 0.25);
  EXPECT_EQ(progress_of("\r 45%|## | 4.50k/10.0k [00:01<00:01, 4ktok/s]"), 0.45);
  EXPECT_EQ(progress_of("3/4 of them, 50%| 1/2\n%|\n| 0%|| 0/0 [\r 50%|# | 1/2"), std::nullopt);
}

TEST(ProgressBars, AnInnerBarDoesNotCountEvenWhenItIsLeftStanding) {
  const std::string inner = "\n" + bar(1, 10) + "\x1b[A" + bar(10, 10) + "\n";

  EXPECT_EQ(progress_of(bar(0, 4) + inner + bar(1, 4) + inner), 0.25);
}

TEST(ProgressBars, ABarOfOneEpochCountsOnlyIfTheEpochsAreKnown) {
  const std::string whole = bar(0, 10) + bar(10, 10) + "\n";

  EXPECT_EQ(progress_of(whole + bar(0, 10) + bar(5, 10)), std::nullopt);
  EXPECT_EQ(progress_of(bar(0, 10, "Epoch 0: ") + bar(5, 10, "Epoch 0: ")), std::nullopt);
  EXPECT_EQ(progress_of(bar(5, 10, "Epoch 3/4: ")), 0.625);
  EXPECT_EQ(progress_of(bar(10, 10, "Epoch [0/4]: ") + bar(5, 10, "Epoch [1/4]: ")), 0.375);
  EXPECT_EQ(progress_of("Epoch 1/4\n" + whole + bar(1, 2, "val: ")), 0.25);
  EXPECT_EQ(progress_of("Epoch 1/4\n" + whole + "Epoch 2/4\n" + bar(0, 10) + bar(5, 10)), 0.375);
  EXPECT_EQ(progress_of("Epoch 1/4\n1/2 ━\r2/2 ━\nEpoch 2/4\n1/2 ━\r2/2 ━"), 0.5);
  EXPECT_EQ(progress_of("Epoch 2/4\n\r\x1b[1m 5/10\x1b[0m \x1b[32m━━━\x1b[0m 1s 9ms/step"), 0.375);
}

TEST(ProgressBars, ABarOverAllEpochsCountsAsItIs) {
  EXPECT_EQ(progress_of(bar(1, 8, "Epoch 1: ") + bar(2, 8, "Epoch 2: ")), 0.25);
  EXPECT_EQ(progress_of(bar(2, 8, "Epoch 3/8: ")), 0.25);
  EXPECT_EQ(progress_of(bar(0, 8) + "\nEpoch 1/2\n" + bar(4, 8) + "\nEpoch 2/2\n" + bar(6, 8)),
            0.75);
}

}  // namespace
}  // namespace jobq::workers
