#include <cmath>
#include <limits>
#include <string>

#include <gmock/gmock.h>
#include <jobq/json.hpp>

namespace jobq::task {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(TaskJson, WritesEveryKindOfValueOnOneLine) {
  const double infinity = std::numeric_limits<double>::infinity();
  const Json json = Json::object({{"n", 3},
                                  {"x", 0.1},
                                  {"ok", true},
                                  {"say", "\"a\"\n\\"},
                                  {"odd", Json::array({std::nan(""), infinity, -infinity, {}})}});
  EXPECT_EQ(json.text(), R"({"n":3,"x":0.1,"ok":true,"say":"\"a\"\u000a\\",)"
                         R"("odd":[NaN,Infinity,-Infinity,null]})");
}

TEST(TaskJson, FindsMembersPastNestedValuesAndPunctuationInStrings) {
  const Json json = Json::from_text(R"( {"a": {"b": [1, {"c": "}],:\""}]},
                                         "lr": 1e-3, "low": -Infinity, "none": []} )");
  EXPECT_EQ(json["lr"].as<double>(), 0.001);
  EXPECT_EQ(json["a"]["b"].items().at(1)["c"].as<std::string>(), "}],:\"");
  EXPECT_EQ(json["low"].as<double>(), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(json["none"].items().empty());
  EXPECT_TRUE(json["c"]["deeper"].is_null());
}

TEST(TaskJson, DecodesEscapesToUtf8) {
  EXPECT_EQ(Json::from_text(R"("\t\/\u0041\u00e9\u20ac\ud83d\ude00")").as<std::string>(),
            "\t/Aé€😀");
}

TEST(TaskJson, RefusesAnotherType) {
  EXPECT_THAT([] { return Json(1.5).as<int>(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("expected a whole number, found 1.5")));
  EXPECT_THAT([] { return Json::from_text("[1, [2]").items(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("expected an array")));
}

}  // namespace
}  // namespace jobq::task
