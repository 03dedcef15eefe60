#include "workers/run/verdict.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"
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

std::string headline_of(const std::string& stderr_end, int code = 1) {
  return first_line(end_of({.code = code, .stderr_end = stderr_end}).error);
}

std::string traceback(const std::string& exception, const std::string& function = "<module>",
                      const std::string& margin = "") {
  return margin + "Traceback (most recent call last):\n" + margin + "  File \"t.py\", line 1, in " +
         function + "\n" + margin + "    run()\n" + margin + exception + "\n";
}

TEST(Verdict, APythonProgramsErrorIsItsException) {
  const std::string many = join(std::vector<std::string>(50, "\tsize mismatch"), "\n") + "\n";
  const std::string raised = traceback("ValueError: x");

  for (const std::string& stderr_end :
       {raised + "[W] a warning\n  warn()\n", raised + many,
        traceback("KeyError: 'k'") + "\nDuring handling of the above exception:\n\n" + raised,
        raised + "Exception ignored in: <function f>\n" + traceback("OSError: closed", "__del__"),
        raised + traceback("subprocess.CalledProcessError: 't.py' returned exit status 1."),
        traceback("ValueError:\nx"), traceback("ValueError: x", "main") + "Set HYDRA_FULL_ERROR\n",
        traceback("ValueError: x", "f", "    | ") + "    +--------\n"}) {
    EXPECT_EQ(headline_of(stderr_end), "exit code 1: ValueError: x") << stderr_end;
  }
  EXPECT_THAT(end_of({.code = 1, .stderr_end = raised + many}).error,
              testing::HasSubstr("    run()\nValueError: x\n size mismatch"));
  EXPECT_EQ(headline_of(traceback("OSError: retrying", "fetch") + many + "no data\n"),
            "exit code 1: no data");
  EXPECT_EQ(headline_of(raised + "no data\n", 2), "exit code 2: no data");
}

TEST(Verdict, UnderTorchrunItIsThatOfTheRankThatFailedFirst) {
  const auto summary = [](const std::string& code) {
    return traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") +
           "=====\nFailures:\n  rank      : 0 (local_rank: 0)\n  exitcode  : 1 (pid: 7)\n" +
           "Root Cause (first observed failure):\n  rank      : 1 (local_rank: 1)\n" +
           "  exitcode  : " + code + " (pid: 8)\n=====\n";
  };
  const std::string lost_peer =
      traceback("RuntimeError: Connection closed by peer", "<module>", "[rank0]: ");

  EXPECT_EQ(headline_of(traceback("ValueError: x", "<module>", "[rank1]: ") + lost_peer +
                        traceback("KeyError: 2", "<module>", "[rank2]: ") + summary("1")),
            "exit code 1: ValueError: x");
  EXPECT_EQ(headline_of(lost_peer + summary("-9")), "exit code 1: rank 1 was killed by signal 9");
  EXPECT_EQ(headline_of(summary("3")), "exit code 1: rank 1 exited with 3");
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

TEST(Verdict, ATaskThatAsksToBeRequeuedIsStoppedUnlessItWouldOnlyRepeatItself) {
  EXPECT_EQ(end_of({.code = 143}, {.requeue = "later"}).outcome, Outcome::stopped);
  EXPECT_EQ(end_of({.code = 0}, {.requeue = "later"}).outcome, Outcome::succeeded);
  EXPECT_EQ(end_of({.code = 143}, {.requeue = "later", .bad_last_checkpoint = "gone"}).outcome,
            Outcome::failed);
}

TEST(LastLines, AreWhatATerminalWouldShowWithoutItsEscapes) {
  EXPECT_THAT(last_lines("dropped\n10%\r99%\r\n\x1b[31;1mred\x1b[0m\a\n\xa9 café", 3),
              ElementsAre("99%", "red", "\uFFFD café"));
}

}  // namespace
}  // namespace jobq::workers
