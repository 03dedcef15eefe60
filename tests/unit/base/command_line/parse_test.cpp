#include "base/command_line/parse.hpp"

#include <gmock/gmock.h>

#include "base/command_line/help.hpp"
#include "base/errors.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

const Options options{{"follow", "", "go on until the task ends, however long that takes", 'f'},
                      {"lines", "N", "so many", 'n'},
                      {"timeout", "DURATION", "give up"},
                      {.name = "grid", .value = "K=V1,V2", .help = "multiply", .repeats = true}};
const Syntax logs{.name = "logs",
                  .operands = {.usage = "ID", .least = 1, .most = 1},
                  .options = options,
                  .examples = {{"jq logs -f 7", "Watch"}}};
const Syntax enqueue{.name = "enqueue", .operands = {.are_command = true}, .options = options};

Arguments parse(const Syntax& syntax, const Words& words) {
  return parse_arguments(syntax, words);
}

auto is_refused_with(const std::string& text) {
  return testing::ThrowsMessage<UsageError>(HasSubstr(text));
}

TEST(Parse, TakesOptionsInAnySpellingOnEitherSideOfOperands) {
  for (const Words& words : {Words{"7", "--lines", "5", "--follow"}, Words{"-fn", "5", "7"},
                             Words{"-n5", "7", "-f"}, Words{"--lines=5", "-f", "--", "7"}}) {
    const Arguments arguments = parse(logs, words);
    EXPECT_EQ(arguments.integer("lines", 0), 5);
    EXPECT_TRUE(arguments.has("follow"));
    EXPECT_THAT(arguments.operands, ElementsAre("7"));
  }
}

TEST(Parse, KeepsRepeatedValuesWholeAndInOrder) {
  EXPECT_THAT(parse(enqueue, {"--grid", "lr=0.1,0.01", "--grid=a=b c"}).values("grid"),
              ElementsAre("lr=0.1,0.01", "a=b c"));
}

TEST(Parse, NeverReadsTheCommandWithOrWithoutDashesBeforeIt) {
  const Words command{"train", "--help", "-n", "", "--", "--grid", "a b", "$X", "*"};
  for (Words words : {Words{"--grid", "a=1,2", "--"}, Words{"--grid", "a=1,2"}, Words{"-f"}}) {
    words.insert(words.end(), command.begin(), command.end());
    const Arguments arguments = parse(enqueue, words);
    EXPECT_EQ(arguments.operands, command);
    EXPECT_EQ(arguments.options.size(), 1);
  }
}

TEST(Parse, TakesANegativeNumberOrADashAsAValue) {
  EXPECT_EQ(parse(enqueue, {"--lines", "-5", "true"}).integer("lines", -9), -5);
  EXPECT_EQ(parse(enqueue, {"--grid", "-"}).text("grid"), "-");
}

TEST(Parse, DoesNotTakeTheNextOptionForAForgottenValue) {
  for (const Words& words : {Words{"--lines"}, Words{"--lines", "--follow"},
                             Words{"--lines", "--", "true"}, Words{"-fn"}}) {
    EXPECT_THAT([&] { parse(enqueue, words); }, is_refused_with("--lines needs a value"));
  }
}

TEST(Parse, NamesTheNearestOption) {
  EXPECT_THAT([] { parse(logs, {"7", "--folow"}); },
              is_refused_with("unknown option '--folow'; did you mean '--follow'?"));
  EXPECT_THAT([] { parse(logs, {"7", "-lines", "3"}); },
              is_refused_with("unknown option '-lines'; did you mean '--lines'?"));
  EXPECT_THAT([] { parse(logs, {"7", "-x"}); }, is_refused_with("unknown option '-x'; see "));
}

TEST(Parse, DoesNotEchoTheValueOfAnUnknownOption) {
  EXPECT_THAT([] { parse(logs, {"--evn=TOKEN=hunter2"}); },
              is_refused_with("unknown option '--evn';"));
}

TEST(Parse, RefusesWhatItWouldOtherwiseDropSilently) {
  EXPECT_THAT([] { parse(logs, {"7", "-n", "1", "-n", "2"}); }, is_refused_with("given twice"));
  EXPECT_THAT([] { parse(logs, {"7", "--follow=no"}); }, is_refused_with("takes no value"));
  EXPECT_THAT([] { parse(logs, {"7", "8"}); }, is_refused_with("unexpected argument '8'"));
  EXPECT_THAT([] { parse(logs, {}); }, is_refused_with("logs' needs ID"));
}

TEST(Parse, AsksForNoOperandsWithHelp) {
  EXPECT_TRUE(parse(logs, {"-h"}).has("help"));
}

TEST(Arguments, NameTheOptionWhoseValueIsWrong) {
  const auto given = [](const char* option, const char* value) {
    return parse(enqueue, {option, value});
  };
  EXPECT_THAT([&] { return given("-n", "5x").integer("lines", 1); },
              is_refused_with("--lines takes a whole number from 1 up, not '5x'"));
  EXPECT_THAT([&] { return given("-n", "4294967297").integer("lines", 1); },
              is_refused_with("from 1 to 2147483647"));
  EXPECT_THAT([&] { return given("--timeout", "soon").duration("timeout"); },
              is_refused_with("--timeout: "));
  EXPECT_THAT([&] { return given("--grid", "=1").pairs("grid"); },
              is_refused_with("--grid takes KEY=VALUE"));
  EXPECT_THAT([&] { return given("--grid", "").text("grid"); },
              is_refused_with("--grid has an empty value"));
}

TEST(Help, HasEveryOptionAndExampleAndFitsANarrowScreen) {
  const std::string help = help_text(logs, {.width = 50});
  EXPECT_THAT(help, HasSubstr("-n, --lines N"));
  EXPECT_THAT(help, HasSubstr("multiply (repeatable)"));
  EXPECT_THAT(help, HasSubstr("  # Watch\n  jq logs -f 7\n"));
  for (const std::string& line : split(help, '\n')) {
    EXPECT_LE(line.size(), 50) << line;
  }
}

}  // namespace
}  // namespace jobq
