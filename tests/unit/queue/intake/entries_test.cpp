#include "queue/intake/entries.hpp"

#include <gmock/gmock.h>

namespace jobq::intake {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

std::vector<std::string> read(std::string_view text) {
  std::vector<std::string> entries;
  for_each_entry(text, [&](const JsonValue& entry, const Position& position) {
    entries.push_back(position.prefix() + entry.dump());
  });
  return entries;
}

std::string refusal(std::string_view text) {
  try {
    read(text);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "nothing was refused";
}

TEST(Entries, CountsLinesWhateverEndsThem) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_THAT(read("\xEF\xBB\xBF{}" + end + " " + end + "{\"a\":" + end + "1}" + end + "{}"),
                ElementsAre("line 1: {}", R"(line 3: {"a":1})", "line 5: {}"));
  }
}

TEST(Entries, TakesTheElementsOfAnArray) {
  EXPECT_THAT(read("[\n  {},\n  {}, {}\n]\n"),
              ElementsAre("line 2: {}", "line 3: {}", "line 3, entry 3: {}"));
  EXPECT_THAT(read(" [ ]\n"), IsEmpty());
}

TEST(Entries, BracesInStringsDoNotEndAnEntry) {
  EXPECT_THAT(read(R"({"a":"}\"}\\"} {"b":"{"})"),
              ElementsAre(R"(line 1: {"a":"}\"}\\"})", R"(line 1, entry 2: {"b":"{"})"));
}

TEST(Entries, NamesTheLineWhereABrokenEntryStarts) {
  const std::string message = refusal("{}\n{\"a\": 1\n{\"b\": 2}\n");
  EXPECT_THAT(message, StartsWith("line 2: not valid JSON"));
  EXPECT_THAT(message, HasSubstr("noticed on line 3"));
  EXPECT_THAT(
      refusal("{}\n\npython train.py\n"),
      testing::AllOf(StartsWith("line 3: expected a task"), HasSubstr("'python train.py'")));
}

TEST(Entries, AnArrayThatIsCutShortIsNotTakenForAWholeOne) {
  for (const char* text : {"[", "[{}", "[{},", "[{},\n{}\n"}) {
    EXPECT_THAT(refusal(text), HasSubstr("is it cut short?")) << text;
  }
}

TEST(Entries, LimitsTheLengthOfOne) {
  EXPECT_EQ(refusal(R"({"a":")" + std::string(17 << 20, 'x') + R"("})"),
            "line 1: the entry is longer than the limit of 16M");
}

}  // namespace
}  // namespace jobq::intake
