#include "workers/run/verdict.hpp"

#include <gmock/gmock.h>

#include "workers/run/last_lines.hpp"

namespace jobq::workers {
namespace {

using testing::ElementsAre;

protocol::RunEnd end_of(const Exit& exit, const Testimony& testimony = {}) {
  return judge({}, exit, testimony);
}

TEST(Verdict, AFailureLeadsWithTheLastLineOfStderr) {
  EXPECT_EQ(end_of({.code = 3}).error, "exit code 3");
  EXPECT_EQ(end_of({.signal = 11, .stderr_end = "oops\n"}).error,
            "killed by signal 11 (Segmentation fault): oops");
  EXPECT_EQ(end_of({.code = 1, .stderr_end = "Traceback\n  line 3\nValueError: x\n\n"}).error,
            "exit code 1: ValueError: x\nstderr ended with:\nTraceback\n  line 3\nValueError: x");
}

TEST(Verdict, AfterAStopOnlyALaterResultMeansSuccess) {
  const Exit stopped{.code = 0, .intervention = Outcome::stopped, .events_before_stop = 40};

  EXPECT_EQ(end_of(stopped).outcome, Outcome::stopped);
  EXPECT_EQ(end_of(stopped, {.last_result_at = 40}).outcome, Outcome::stopped);
  EXPECT_EQ(end_of(stopped, {.last_result_at = 41}).outcome, Outcome::succeeded);
}

TEST(Verdict, ASpawnCountsOnlyWithExitZero) {
  const Testimony spawned{.children = std::vector<TaskSpec>(2)};

  EXPECT_EQ(end_of({.code = 0}, spawned).children.size(), 2);
  EXPECT_EQ(end_of({.code = 1}, spawned).outcome, Outcome::failed);
}

TEST(Verdict, AFullDiskIsNotTheProgramsFailure) {
  EXPECT_EQ(end_of({.code = 1}, {.storage_fault = "full"}).outcome, Outcome::lost);
  EXPECT_EQ(end_of({.code = 0}, {.storage_fault = "full"}).outcome, Outcome::succeeded);
}

TEST(LastLines, AreWhatATerminalWouldShowWithoutItsEscapes) {
  EXPECT_THAT(last_lines("dropped\n10%\r99%\r\n\x1b[31;1mred\x1b[0m\a\n\xa9 café", 3),
              ElementsAre("99%", "red", "\uFFFD café"));
}

}  // namespace
}  // namespace jobq::workers
