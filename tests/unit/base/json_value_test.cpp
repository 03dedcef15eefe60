#include "base/json_value.hpp"

#include <gmock/gmock.h>

namespace jobq {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(JsonValue, KeepsLiteralsAndOrder) {
  const std::string json =
      R"({"z":1e-3,"a":[0.10,-0,123456789012345678901234567890,null,true],"é\n":{"":"\"\\"}})";
  EXPECT_EQ(parse_json(json).dump(), json);
}

TEST(JsonValue, TextIsANumberOnlyIfJsonSaysSo) {
  for (const char* literal : {"1", "-0.5", "1e-3", "0.10", "true", "false"}) {
    EXPECT_EQ(JsonValue::infer(literal).dump(), literal);
  }
  // 1234e567 could be the start of a commit's hash, and is too large for a double.
  for (const std::string text : {"007", ".5", "1.", "+1", " 1", "", "True", "null", "1234e567"}) {
    EXPECT_EQ(JsonValue::infer(text).dump(), '"' + text + '"');
  }
}

TEST(JsonValue, RefusesWhatWouldLoseAValue) {
  EXPECT_THAT([] { parse_json(R"({"a":1,"b":{},"a":2})"); },
              ThrowsMessage<JsonError>(HasSubstr("'a' is given twice")));
  EXPECT_THAT([] { parse_json(std::string_view("{}\0{}", 5)); },
              ThrowsMessage<JsonError>(HasSubstr("zero byte")));
}

TEST(JsonValue, LimitsNesting) {
  EXPECT_EQ(parse_json(std::string(64, '[') + std::string(64, ']')).items.size(), 1);
  EXPECT_THAT([] { parse_json(std::string(1'000'000, '[')); },
              ThrowsMessage<JsonError>(HasSubstr("limit of 64 levels")));
}

TEST(JsonValue, ExplainsTheCommonSlips) {
  const auto explains = [](const char* json, const char* message) {
    EXPECT_THAT([&] { parse_json(json); }, ThrowsMessage<JsonError>(HasSubstr(message))) << json;
  };
  explains("{'a': 1}", "text needs double quotes");
  explains("[NaN]", "the only bare words");
  explains(R"({"a": 1,})", "a comma comes before");
  explains("[1,]", "a comma comes before");
  explains("", "it is empty");
}

TEST(JsonValue, AnErrorDoesNotRepeatTheInput) {
  EXPECT_THAT([] { parse_json(R"({"env": {"TOKEN": "hunter2)"); },
              ThrowsMessage<JsonError>("not valid JSON: invalid string: missing closing quote"));
}

}  // namespace
}  // namespace jobq
