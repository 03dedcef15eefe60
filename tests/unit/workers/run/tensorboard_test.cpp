#include "workers/run/tensorboard.hpp"

#include <gmock/gmock.h>

#include "tests/support/scratch_folder.hpp"

// What the files say is tested end to end, with TensorBoard's own readers.

namespace jobq::workers {
namespace {

using testing::ElementsAre;
using testing::Key;

class TensorBoardTest : public testing::Test {
 protected:
  void report(RunId run) {
    TensorBoardWriter writer(folder / "output", run, now);
    writer.add({.step = 7, .metrics = {{"loss", 0.5}}}, now);
    writer.add({.metrics = {{"lr", 0.1}}}, now);
  }

  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> found;
    for (const auto& entry : fs::recursive_directory_iterator(folder / "output")) {
      if (entry.is_regular_file()) {
        found[entry.path().lexically_relative(folder / "output")] = read_file(entry).value();
      }
    }
    return found;
  }

  ScratchFolder folder;
  Instant now{std::chrono::seconds(1'900'000'000)};
};

TEST_F(TensorBoardTest, EachRankIsARunOfItsOwn) {
  report({.task = 1, .attempt = 1, .rank = 0});
  report({.task = 1, .attempt = 1, .rank = 1});
  EXPECT_THAT(
      files(),
      ElementsAre(Key("tensorboard/events.out.tfevents.1900000000.jobq-attempt-000001"),
                  Key("tensorboard/rank-1/events.out.tfevents.1900000000.jobq-attempt-000001")));
}

TEST_F(TensorBoardTest, ReadingADeadWorkersEventsAgainDoublesNothing) {
  report({.task = 1, .attempt = 1});
  report({.task = 1, .attempt = 2});
  const auto once = files();
  report({.task = 1, .attempt = 2});
  EXPECT_EQ(files(), once);
}

TEST_F(TensorBoardTest, AnEarlierFileCutAnywhereDoesNotStopTheNextAttempt) {
  report({.task = 1, .attempt = 1});
  const auto [name, bytes] = *files().begin();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    write_file(folder / "output" / name, bytes.substr(0, size));
    report({.task = 1, .attempt = 2});
    EXPECT_THAT(files().rbegin()->second, testing::HasSubstr("lr")) << size;
  }
}

}  // namespace
}  // namespace jobq::workers
