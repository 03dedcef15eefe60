#include "workers/run/event_line.hpp"

#include <cmath>

#include <gmock/gmock.h>

namespace jobq::workers {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(EventLine, MayCarrySeveralThings) {
  const EventLine line =
      parse_event_line(R"({"metrics": {"loss": 0.5}, "step": 200.0, "progress": 1.5})");

  EXPECT_EQ(line.metrics->step, 200);
  EXPECT_EQ(line.metrics->metrics, (Metrics{{"loss", 0.5}}));
  EXPECT_EQ(line.progress->fraction, 1);
  EXPECT_THAT(line.problems, IsEmpty());
}

TEST(EventLine, ACheckpointTakesTheLinesStepAndMetrics) {
  const EventLine line = parse_event_line(R"({"checkpoint": "c", "step": 3, "metrics": {"a": 1}})");

  EXPECT_EQ(line.checkpoint->step, 3);
  EXPECT_EQ(line.checkpoint->metrics.at("a"), 1);
  EXPECT_FALSE(line.metrics);
}

TEST(EventLine, NanAndInfinityStayRecognisableAndTextStaysText) {
  const EventLine line =
      parse_event_line(R"({"metrics": {"a": NaN, "b": -Infinity, "c": "Infinity"},)"
                       R"( "result": {"x": [NaN], "say": "a \"NaN\" \\", "y": Infinity}})");

  EXPECT_TRUE(std::isnan(line.metrics->metrics.at("a")));
  EXPECT_EQ(line.metrics->metrics.at("b"), -INFINITY);
  EXPECT_EQ(line.metrics->metrics.at("c"), INFINITY);
  EXPECT_EQ(line.result->json, R"({"x":["NaN"],"say":"a \"NaN\" \\","y":"Infinity"})");
}

TEST(EventLine, ABadPartIsNamedAndTheRestStands) {
  const EventLine line = parse_event_line(R"({"metrics": {"a": "high", "b": 2}, "reslt": {}})");

  EXPECT_EQ(line.metrics->metrics, (Metrics{{"b", 2}}));
  EXPECT_THAT(line.problems,
              ElementsAre(HasSubstr("'a' must be a number"), HasSubstr("did you mean 'result'")));
}

TEST(EventLine, WhatIsNoEventIsAProblemAndNoCrash) {
  for (const std::string& text :
       {std::string("loss=3"), std::string("[1]"), std::string("{\"result\": \"\xff\\"),
        std::string(R"({"result": 3})"), std::string(R"({"step": 1.5})"),
        std::string(R"({"result": {"a": 1e999}})"), std::string(100'000, '['),
        R"({"result": {"a": ")" + std::string(longest_result, 'x') + "\"}}"}) {
    const EventLine line = parse_event_line(text);
    EXPECT_EQ(line.problems.size(), 1) << text.substr(0, 40);
    EXPECT_FALSE(line.result);
  }
}

}  // namespace
}  // namespace jobq::workers
