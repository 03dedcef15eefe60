#include "queue/intake/spawn.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"

namespace jobq::intake {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

std::vector<TaskSpec> spawn(std::string_view json) {
  return read_spawn(json, {.cwd = "/parent"}, storage::Storage("/unused", "id"));
}

TEST(Spawn, LeavesUnsetWhatAChildInherits) {
  const auto children = spawn(R"([{"command": ["a"]}, {"command": ["b"], "cwd": "sub"}])");

  ASSERT_EQ(children.size(), 2);
  EXPECT_EQ(children[0], TaskSpec{.program = {.command = {"a"}}});
  EXPECT_EQ(children[1].cwd, "/parent/sub");
}

TEST(Spawn, NamesTheEntryThatIsWrong) {
  EXPECT_THAT([] { spawn(R"([{"command": ["a"]}, {"comand": ["b"]}])"); },
              ThrowsMessage<UsageError>(StartsWith("entry 2: unknown key 'comand'")));
}

TEST(Spawn, LimitsTheChildrenThatAWorkerHolds) {
  EXPECT_THAT([] { spawn(R"([{"command": ["a"], "array": "0-100000"}])"); },
              ThrowsMessage<UsageError>(HasSubstr("limit of 100000")));
}

}  // namespace
}  // namespace jobq::intake
