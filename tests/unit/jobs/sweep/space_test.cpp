#include "jobs/sweep/space.hpp"

#include <gmock/gmock.h>

#include "jobs/sweep/events.hpp"
#include "jobs/sweep/settings.hpp"
#include "tests/support/refusal.hpp"

namespace jobq::sweep {
namespace {

using testing::HasSubstr;

JsonValue params_with(const std::string& range, const std::string& others = "{}") {
  JsonValue params = parse_json(R"json({"goal": "loss:min", "space": {}})json");
  params.items.back().set("x", JsonValue::string(range));
  params.set_all(parse_json(others).items);
  return params;
}

std::string outline(const std::string& range, const std::string& others = "{}") {
  return outline_of(read_settings(params_with(range, others)));
}

std::string refusal_of(const std::string& range, const std::string& others = "{}") {
  return refusal_as<UsageError>([&] { outline(range, others); });
}

Dimension dimension(const std::string& range) {
  return read_settings(params_with(range)).space.front();
}

std::string value_at(const std::string& range, double fraction) {
  const Dimension read = dimension(range);
  return read.value_of(read.at(fraction)).text;
}

TEST(Space, RangesAreReadAsPeopleWriteThem) {
  EXPECT_EQ(outline("log(1e-4,1)"), R"({"values":{"x":[0.0001,1.0]}})");
  EXPECT_EQ(outline(" uniform ( -.5 , +2 ) "), R"({"values":{"x":[-0.5,2.0]}})");
  EXPECT_EQ(outline("int(-3, 1e3)"), R"({"values":{"x":[-3,1000]}})");
  EXPECT_EQ(outline("int(3,3)"), R"({"values":{"x":[3,3]}})");
}

TEST(Space, ChoicesKeepTheirTypesAndSpelling) {
  EXPECT_EQ(outline(R"(choice(adam, 1e-3, true, '7', "a, b", [1,2], f(x), it's, ''))"),
            R"json({"values":{"x":["adam",1e-3,true,"7","a, b","[1,2]","f(x)","it's",""]}})json");
  EXPECT_EQ(outline("", R"({"space": {"x": [null, [1, 2], "a"]}})"),
            R"({"values":{"x":[null,[1,2],"a"]}})");
}

TEST(Space, ABadRangeIsRefusedWithTheNextStep) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"0.1,0.2", "in the space 'x=0.1,0.2': this is not a range or a choice; write one like log("},
      {"unifrom(0,1)", "did you mean 'uniform'?"},
      {"loguniform(1,2)", "did you mean 'log'?"},
      {"normal(0,1)", "write one like log("},
      {"uniform(1,0)", "swap them"},
      {"uniform(1,1.0)", "write choice(1)"},
      {"uniform(0)", "takes two bounds"},
      {"int(0,100,10)", "takes two bounds"},
      {"uniform(0,inf)", "'inf' is not a number"},
      {"uniform(nan,1)", "'nan' is not a number"},
      {"log(0,1)", "must be above 0"},
      {"int(1,2.5)", "'2.5' is not a whole number"},
      {"choice()", "a value is missing"},
      {"choice(a,,b)", "a value is missing"},
      {"choice(a,b,a)", "'a' repeats"},
      {"choice(0.1,1e-1)", "'1e-1' repeats"},
      {"choice('a,b)", "never closed"},
      {"choice(a),b(c)", "brackets do not match"},
      {"choice([1,2])", "leave out its square brackets"},
  };
  for (const auto& [range, message] : cases) {
    EXPECT_THAT(refusal_of(range), HasSubstr(message)) << range;
  }
}

TEST(Settings, BadOnesAreRefusedWithTheNextStep) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"goal": "loss"})", "write 'loss:min' or 'loss:max'"},
      {R"({"goal": ":max"})", "names no metric"},
      {R"({"space": {}})", "has no parameters"},
      {R"({"space": {"x": []}})", "at least one value"},
      {R"({"trials": 10001})", "from 1 to 10000"},
      {R"({"parallel": 0})", "parallel cannot be '0'"},
      {R"({"rungs": [1, 9, 3]})", "not rising steps"},
      {R"({"rungs": [0.5]})", "not rising steps"},
      {R"({"sampler": "gird"})", "did you mean 'grid'?"},
      {R"({"sampler": "grid"})", "continuous range of 'x'; list its values in choice("},
      {R"json({"sampler": "grid", "space": {"x": "int(0,1e4)"}})json", "limit of 10000"},
      {R"({"target": "NaN"})", "give a number"},
      {R"({"trial": {"params": 1}})", "not an entry"},
  };
  for (const auto& [others, message] : cases) {
    EXPECT_THAT(refusal_of("log(1,2)", others), HasSubstr(message)) << others;
  }
}

TEST(Settings, AMetricMayHaveAColonAndRungsMayBeTyped) {
  const Settings settings =
      read_settings(params_with("int(1,2)", R"({"goal": "val:acc:max", "rungs": "0, 3,9"})"));

  EXPECT_EQ(settings.goal.metric, "val:acc");
  EXPECT_TRUE(settings.goal.is_max);
  EXPECT_THAT(settings.rungs, testing::ElementsAre(0, 3, 9));
}

TEST(Settings, AGridSaysHowManyPointsItHas) {
  EXPECT_THAT(
      outline("", R"json({"sampler": "grid", "space": {"a": "int(1,3)", "b": [1, 2]}})json"),
      HasSubstr(R"("points":6)"));
}

TEST(Dimension, SampledFloatsHaveFewDigitsButSuitNarrowRanges) {
  EXPECT_EQ(value_at("uniform(0,1)", 0.30001), "0.3");
  EXPECT_EQ(value_at("uniform(-1,1)", 0.4999999), "0.0");
  EXPECT_EQ(value_at("log(1e-6,1)", 0.25), "3.16e-05");
  EXPECT_EQ(value_at("uniform(0.999,0.9999)", 1.0 / 7), "0.9991286");
  EXPECT_EQ(value_at("log(0.999,0.9999)", 1.0 / 7), "0.9991285");
  EXPECT_EQ(value_at("uniform(0.12345,9)", 0), "0.12345");
}

TEST(Dimension, AnIntegerRangeIncludesBothEnds) {
  EXPECT_EQ(value_at("int(-1,2)", 0.24), "-1");
  EXPECT_EQ(value_at("int(-1,2)", 0.76), "2");
  EXPECT_EQ(value_at("int(-1,2)", 1), "2");
}

TEST(Dimension, AChoiceIsRecognisedAfterAJobHasConvertedIt) {
  EXPECT_EQ(dimension("choice(1,1e3)").coordinate_of(parse_json("1000")), 1);
  EXPECT_EQ(dimension("choice(1,2)").coordinate_of(parse_json(R"("2")")), 1);
  EXPECT_EQ(dimension("choice(yes,no)").coordinate_of(parse_json("false")), 1);
  EXPECT_EQ(dimension("choice([1], [1, 2])").coordinate_of(parse_json("[1,2]")), 1);
  EXPECT_EQ(dimension("choice(a,./b/a/)").coordinate_of(parse_json(R"("/data/b/a")")), 1);
  EXPECT_EQ(dimension("choice(a,b)").coordinate_of(parse_json(R"("c")")), std::nullopt);
}

}  // namespace
}  // namespace jobq::sweep
