#include "clients/display/formats.hpp"

#include <gtest/gtest.h>

namespace jobq::display {
namespace {

std::string program_of(const char* json) {
  return describe_program({parse_json(json)});
}

TEST(DescribeProgram, FillsInParametersAndQuotesAsAShellWould) {
  EXPECT_EQ(program_of(R"({"job": null, "params": {"lr": 1e-3, "note": "it's"},
                           "command": ["train", "--lr={lr}", "{note}", "", "{jq.output}", "${lr}"]})"),
            R"(train --lr=1e-3 'it'\''s' '' {jq.output} '${lr}')");
}

TEST(DescribeProgram, ShowsParametersThatTheCommandDoesNotMention) {
  EXPECT_EQ(program_of(R"({"job": null, "command": ["./run"], "params": {"i": 3}})"),
            "./run # i=3");
  EXPECT_EQ(program_of(R"({"job": "train", "command": null, "params": {"model": "cnn"}})"),
            "train model=cnn");
}

TEST(DescribePairs, RoundsOnlyFractionsAndOnlyWhenAsked) {
  const JsonValue result = parse_json(R"({"loss": 0.123456789, "steps": 123456789, "a": [1]})");
  EXPECT_EQ(describe_pairs(result), "loss=0.123456789 steps=123456789 a=[1]");
  EXPECT_EQ(describe_pairs(result, true), "loss=0.123457 steps=123456789 a=[1]");
}

TEST(DescribeIds, JoinsRunsAndStopsAfterAFew) {
  EXPECT_EQ(describe_ids({}), "");
  EXPECT_EQ(describe_ids({1, 3, 4, 5, 9}), "1, 3-5, 9");
  EXPECT_EQ(describe_ids({1, 3, 5, 7, 9, 11, 13, 15, 17, 18}),
            "1, 3, 5, 7, 9, 11, 13, 15 and 2 more");
}

}  // namespace
}  // namespace jobq::display
