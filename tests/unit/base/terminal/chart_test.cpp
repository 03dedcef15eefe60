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
  return draw_chart(std::vector<ChartCurve>{{.points = points}}, {.width = 24}, 2);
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

TEST(Chart, SharesItsAxesBetweenCurvesAndHidesNoMark) {
  const std::vector<ChartCurve> curves{{.points = {{0, 9}, {10, 9}}, .mark = 'a'},
                                       {.points = {{0, 1}, {41, 1}}, .mark = 'b'},
                                       {.points = {{0, 1}, {41, 1}}, .mark = 'c'}};
  EXPECT_THAT(draw_chart(curves, {.width = 24}, 2), HasSubstr("9 ┤⠉⠉⠉⠉⠉a\n"
                                                              "1 ┤⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀⣀cb\n"));
}

TEST(Chart, PutsPowersOfTenAtEqualDistancesOnALogScale) {
  const std::vector<ChartCurve> curves{
      {.points = {{0, 1000}}}, {.points = {{0, 10}}, .mark = 'm'}, {.points = {{1, 0.1}}}};
  EXPECT_THAT(draw_chart(curves, {.width = 24}, 3, ChartScale::logarithmic),
              HasSubstr("\n     │m\n 0.1 ┤"));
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
