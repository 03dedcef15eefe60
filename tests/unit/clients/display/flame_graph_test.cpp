#include "clients/display/flame_graph.hpp"

#include <format>

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "clients/display/flame_layout.hpp"

namespace jobq::display {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

TEST(FlameGraph, StacksWithTheSameCallersShareTheirBoxes) {
  EXPECT_THAT(lay_out_flame("main;step;load data 10\nmain;save 20\nmain 5\nmain;step 30\n"),
              ElementsAre(FieldsAre("all", 0, 0, 65), FieldsAre("main", 1, 0, 65),
                          FieldsAre("save", 2, 0, 20), FieldsAre("step", 2, 20, 40),
                          FieldsAre("load data", 3, 20, 10)));
}

TEST(FlameGraph, LinesThatAreNoStacksArePassedOver) {
  const std::string junk = "a -5\nb 1e9\nc 99999999999999999999\nd\n\ne \n";
  EXPECT_THAT(lay_out_flame(junk), ElementsAre(FieldsAre("all", 0, 0, 0)));
  EXPECT_THAT(draw_flame_graph(junk, ""), HasSubstr("No thread was on a CPU"));
}

TEST(FlameGraph, ANarrowBoxKeepsTheEndOfItsFunctionsName) {
  const auto label_at = [](int percent) {
    const std::string svg =
        draw_flame_graph(std::format("a {}\ntorch::autograd::Engine::execute (libtorch_cpu.so) {}",
                                     100 - percent, percent),
                         "");
    const std::string before_end = svg.substr(0, svg.rfind("</text>"));
    return before_end.substr(before_end.rfind('>') + 1);
  };
  EXPECT_EQ(label_at(50), "torch::autograd::Engine::execute (libtorch_cpu.so)");
  EXPECT_EQ(label_at(25), "torch::autograd::Engine::execute");
  EXPECT_EQ(label_at(10), "Engine::execute");
  EXPECT_EQ(label_at(4), "exec…");
}

TEST(FlameGraph, AWorkersBytesNeverBecomeMarkup) {
  const std::string evil = "</title><script>&\x1b\xff\xef\xbf\xbf]]>";

  const std::string svg = draw_flame_graph(evil + " 10", evil);

  EXPECT_THAT(svg, HasSubstr("&lt;/title&gt;&lt;script&gt;&amp;\\x1b\\xff"));
  for (const char* raw : {"<script", "\x1b", "\xef\xbf\xbf", "]]>"}) {
    EXPECT_THAT(svg, Not(HasSubstr(raw)));
  }
  EXPECT_TRUE(is_utf8(svg));
}

TEST(FlameGraph, AnyInputGivesAPictureOfBoundedSize) {
  std::string folded = std::string(100'000, 'x') + " 1\n";
  for (int stack = 0; stack < 1000; ++stack) {
    folded += std::to_string(stack) + std::string(1000, ';') + " 1\n";
  }
  EXPECT_LT(draw_flame_graph(folded, "").size(), 2U << 20);
}

}  // namespace
}  // namespace jobq::display
