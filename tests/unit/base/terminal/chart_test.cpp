#include "base/terminal/chart.hpp"

#include <limits>
#include <vector>

#include <gmock/gmock.h>

#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

using Limits = std::numeric_limits<double>;
using testing::HasSubstr;

std::string chart(const std::vector<ChartPoint>& points) {
  return draw_chart(points, 24, 2);
}

TEST(Chart, DrawsAStepDownBetweenItsLabels) {
  EXPECT_EQ(chart({{0, 9}, {20, 9}, {20, 1}, {41, 1}}),
            "9 ┤⠉⠉⠉⠉⠉⠉⠉⠉⠉⠉⡇\n"
            "1 ┤          ⣇⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀\n"
            "  └─────────────────────\n"
            "   0                  41\n");
}

TEST(Chart, BreaksTheCurveAtValuesThatAreNotFinite) {
  EXPECT_THAT(chart({{0, 2}, {1, Limits::quiet_NaN()}, {2, Limits::infinity()}, {3, 1}}),
              HasSubstr("2 ┤⠁\n1 ┤                    ⢀\n"));
}

TEST(Chart, IsEmptyWithoutAFiniteValue) {
  EXPECT_EQ(chart({{0, Limits::quiet_NaN()}}), "");
  EXPECT_EQ(chart({}), "");
}

TEST(Chart, TakesOnePointAndTheWholeRangeOfDoubles) {
  EXPECT_THAT(chart({{5, 3}}), HasSubstr("3 ┤          ⠈\n"));
  const std::string diverged = chart({{0, Limits::lowest()}, {1e6, Limits::max()}});
  EXPECT_THAT(diverged, HasSubstr("1.798e+308"));
  for (const std::string& line : split(diverged, '\n')) {
    EXPECT_LE(display_width(line), 24) << line;
  }
}

}  // namespace
}  // namespace jobq
