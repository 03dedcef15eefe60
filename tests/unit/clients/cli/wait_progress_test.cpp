#include "clients/cli/follow/wait_progress.hpp"

#include <gmock/gmock.h>

namespace jobq::cli {
namespace {

using namespace std::chrono_literals;
using enum TaskState;
using testing::HasSubstr;
using testing::Not;

TEST(WaitProgress, EstimatesFromThePaceOfEndsAndCountsDownBetweenThem) {
  WaitProgress progress(10);
  EXPECT_EQ(progress.describe({.counts = {{ready, 8}, {running, 2}}}, 100s),
            "[----------] 0%  0 of 10 ended (8 ready, 2 running)");

  const store::Watch::Census later{
      .counts = {{ready, 6}, {running, 2}, {succeeded, 1}, {failed, 1}}};
  EXPECT_EQ(progress.describe(later, 160s),
            "[##--------] 20%  2 of 10 ended, about 4m left (6 ready, 2 running, 1 failed)");
  EXPECT_THAT(progress.describe(later, 190s), HasSubstr("about 3m30s left"));
  EXPECT_THAT(progress.describe(later, 999s), Not(HasSubstr("left")));
}

TEST(WaitProgress, EstimatesOneLongTaskFromItsOwnReports) {
  WaitProgress progress(1);
  progress.describe({.counts = {{running, 1}}, .progress = 0.25}, 0s);
  EXPECT_EQ(progress.describe({.counts = {{running, 1}}, .progress = 0.5}, 60s),
            "[#####-----] 50%  0 of 1 ended, about 2m left (1 running)");
}

TEST(WaitProgress, DoesNotCountTheTimeBeforeAnythingRan) {
  WaitProgress progress(2);
  progress.describe({.counts = {{ready, 2}}}, 0s);
  progress.describe({.counts = {{ready, 2}}}, 1h);
  EXPECT_THAT(progress.describe({.counts = {{running, 1}, {succeeded, 1}}}, 1h + 90s),
              HasSubstr("about 1m30s left"));
}

}  // namespace
}  // namespace jobq::cli
