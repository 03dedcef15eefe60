#include "clients/cli/selection_options.hpp"

#include <gmock/gmock.h>

#include "base/command_line/parse.hpp"
#include "base/errors.hpp"

namespace jobq::cli {
namespace {

using testing::ElementsAre;

Selection selected(const std::vector<std::string>& words) {
  Context no_queue("", {});
  return require_selection(
      parse_arguments({.operands = selection_operands(), .options = selection_options()}, words),
      no_queue);
}

auto is_refused_with(const std::string& text) {
  return testing::ThrowsMessage<UsageError>(testing::HasSubstr(text));
}

TEST(SelectionOptions, ReadIdsAndListsEachOnce) {
  EXPECT_THAT(selected({"12", "3,4", "10,11 12", "20\n21\n"}).ids,
              ElementsAre(3, 4, 10, 11, 12, 20, 21));
}

TEST(SelectionOptions, ReadEveryCondition) {
  const Selection selection = selected({"--group", "g", "--name", "n", "--tag", "a=b=c", "--state",
                                        "failed,skipped", "--state", "failed"});
  EXPECT_EQ(selection.group, "g");
  EXPECT_EQ(selection.name, "n");
  EXPECT_EQ(selection.tags, (Labels{{"a", "b=c"}}));
  EXPECT_THAT(selection.states, ElementsAre(TaskState::failed, TaskState::skipped));
}

TEST(SelectionOptions, NeverWidenBecauseAVariableWasUnset) {
  EXPECT_THAT([] { selected({}); }, is_refused_with("no tasks are selected"));
  EXPECT_THAT([] { selected({"", "--state", "ready"}); }, is_refused_with("id is empty"));
  EXPECT_THAT([] { selected({"--group", ""}); }, is_refused_with("--group has an empty value"));
  EXPECT_THAT([] { selected({"--name="}); }, is_refused_with("--name has an empty value"));
  EXPECT_THAT([] { selected({"--state", ""}); }, is_refused_with("unknown state ''"));
}

TEST(SelectionOptions, RefuseWhatIsNoId) {
  for (const char* word : {"sweep", "0", "5-3", "5-", "1-2-3", "1.5", "99999999999999999999"}) {
    EXPECT_THAT([&] { selected({word}); }, is_refused_with("is not a task id")) << word;
  }
}

TEST(SelectionOptions, ReadAHugeRangeWithoutSpellingItOut) {
  EXPECT_THAT(read_id_ranges({"1-9223372036854775807,4"}),
              ElementsAre(testing::FieldsAre(1, 9223372036854775807), testing::FieldsAre(4, 4)));
}

TEST(SelectionOptions, NameTheNearestState) {
  EXPECT_THAT([] { selected({"--state", "canceled"}); }, is_refused_with("mean 'cancelled'?"));
}

}  // namespace
}  // namespace jobq::cli
