#include "queue/model/placeholders.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"

namespace jobq {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::ThrowsMessage;

const std::vector<Input> inputs = {
    {.id = 3,
     .name = "train-0.1",
     .job = "train",
     .result =
         R"({"lr":1e-3,"val.loss":0.5,"best":{"epoch":4},"output":"{jq.output}","nul":"\u0000"})",
     .output = "/out/3",
     .checkpoint = "/ck/3"},
    {.id = 4, .name = "prepare", .state = TaskState::failed, .output = "/out/4"},
};

ExpandedProgram expand(std::vector<std::string> command, std::string params = "{}") {
  return expand_placeholders({.command = std::move(command), .params = std::move(params)},
                             {.output = "/out/9", .inputs = inputs});
}

ExpandedProgram expand_script(const std::string& script, const std::string& params) {
  return expand_placeholders({.command = {"sh", "-c", script}, .shell = true, .params = params},
                             {});
}

TEST(Placeholders, GiveBackWhatWasTyped) {
  EXPECT_THAT(expand({"--lr={lr}", "{name}", "{sizes}", R"({"lr":{lr}})"},
                     R"({"lr":0.10,"name":"a b","sizes":[1,2]})")
                  .command,
              ElementsAre("--lr=0.10", "a b", "[1,2]", R"({"lr":0.10})"));
}

TEST(Placeholders, OtherBracesStay) {
  const std::vector<std::string> words = {
      "${lr}", "{}",           "{print $1}",   "{other}",
      "{lr",   "${jq.output}", "{jq.outputs}", "{jq.input.output}"};
  EXPECT_EQ(expand(words, R"({"lr":1})").command, words);
}

TEST(Placeholders, ReachInputsByNameIdOrJob) {
  EXPECT_THAT(expand({"{jq.output}/a", "{jq.checkpoint}", "{jq.input.train-0.1.checkpoint}",
                      "{jq.input.4.output}", "{jq.input.train.result.val.loss}",
                      "{jq.input.train.result.best.epoch}"})
                  .command,
              ElementsAre("/out/9/a", "", "/ck/3", "/out/4", "0.5", "4"));
}

TEST(Placeholders, AWholeParameterTakesTheJsonValue) {
  const ExpandedProgram expanded =
      expand({"{lr}"}, R"({"lr":"{jq.input.3.result.lr}","in":["at {jq.input.3.result.lr}"]})");
  EXPECT_EQ(expanded.params, R"({"lr":1e-3,"in":["at 1e-3"]})");
  EXPECT_THAT(expanded.command, ElementsAre("1e-3"));
}

TEST(Placeholders, AValueIsNotScannedAgain) {
  EXPECT_THAT(
      expand({"{a}", "{c}"}, R"({"a":"{b}","b":1,"c":"{jq.input.3.result.output}"})").command,
      ElementsAre("{b}", "{jq.output}"));
}

TEST(Placeholders, WhatIsMissingIsNamed) {
  const auto refuses = [](const char* word, const char* message) {
    EXPECT_THAT([&] { expand({word}); }, ThrowsMessage<UserError>(HasSubstr(message)));
  };
  refuses("{jq.input.prepar.output}", "did you mean 'prepare'?");
  refuses("{jq.input.4.checkpoint}",
          "'{jq.input.4.checkpoint}': task 4 (failed) has no checkpoint");
  refuses("{jq.input.4.result.a}", "task 4 (failed) reported no result");
  refuses("{jq.input.3.result.best.step}", "has no 'best.step', only 'lr, val.loss,");
  refuses("{jq.input.3.result.nul}", "zero byte");
}

TEST(Placeholders, ANameMustMeanOneTask) {
  const std::vector<Input> twice = {{.id = 1, .name = "a"}, {.id = 1, .name = "a"}};
  EXPECT_EQ(find_input(twice, "a").id, 1);
  const std::vector<Input> two = {{.id = 1, .name = "a"}, {.id = 2, .name = "a"}};
  EXPECT_THAT([&] { find_input(two, "a"); },
              ThrowsMessage<UserError>(HasSubstr("could be task 1 or task 2")));
}

TEST(Placeholders, ListsTheInputsThatAProgramUses) {
  EXPECT_THAT(input_names_used({.command = {"{jq.input.a.output}{jq.input.a.checkpoint}"},
                                .params = R"({"x":["{jq.input.b \"c\".result.k}"]})"}),
              ElementsAre("a", R"(b "c")"));
}

TEST(ShellPlaceholders, APlainValueGoesInAsItIs) {
  const ExpandedProgram expanded =
      expand_script("train --lr {lr} $(({n} + 1))", R"({"lr":1e-3,"n":2})");
  EXPECT_EQ(expanded.command.back(), "train --lr 1e-3 $((2 + 1))");
  EXPECT_THAT(expanded.variables, IsEmpty());
}

TEST(ShellPlaceholders, AnyOtherValueStaysOutOfTheScript) {
  const ExpandedProgram expanded = expand_script("echo {x}", R"json({"x":"$(reboot)"})json");
  EXPECT_EQ(expanded.command.back(), R"(echo "${JQ_VALUE_1}")");
  EXPECT_THAT(expanded.variables, ElementsAre(Pair("JQ_VALUE_1", "$(reboot)")));
}

TEST(ShellPlaceholders, RefusesAValueWhereNoVariableIsSafe) {
  for (const char* script : {"echo $(( (1) + {x} ))", "(({x}))", "cat <<'E'\n{x}\nE"}) {
    EXPECT_THAT([&] { expand_script(script, R"json({"x":"a[$(reboot)]"})json"); },
                ThrowsMessage<UserError>(HasSubstr("cannot safely go into")))
        << script;
  }
}

}  // namespace
}  // namespace jobq
