#include "clients/display/log_text.hpp"

#include <format>

#include <gmock/gmock.h>

#include "base/terminal/text.hpp"
#include "queue/storage/log_file.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::display {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

TEST(PlainLine, DropsEscapeSequences) {
  EXPECT_EQ(plain_line("\x1b[1;31mred\x1b[0m\x1b[2J\x1b(B\x1b"
                       "c!\n"),
            "red!");
  EXPECT_EQ(plain_line("a\x1b]0;title\ab\x1b]8;;http://x\x1b\\c"), "abc");
}

TEST(PlainLine, SpellsOutWhatIsNoWholeSequence) {
  EXPECT_EQ(plain_line("\x1b]0;open \xff\a\a"), "\\x07");
  EXPECT_EQ(plain_line("\x1b]0;open \xff\xc2\x9b"), "\\x1b]0;open \\xff\\u009b");
  EXPECT_EQ(plain_line("cut \x1b[3"), "cut \\x1b[3");
}

TEST(PlainLine, KeepsTheLastStateOfAProgressBar) {
  EXPECT_EQ(plain_line("10%\r20%\r30%"), "30%");
  EXPECT_EQ(plain_line("10%\r20%\r\x1b[K"), "20%");
  EXPECT_EQ(plain_line("from Windows\r\n"), "from Windows");
  EXPECT_EQ(plain_line("step 1é\b\b2"), "step 2");
}

TEST(PlainLine, LinesUpTabs) {
  EXPECT_EQ(plain_line("\ta\t学习\tb"), "        a       学习    b");
}

class LogText : public testing::Test {
 protected:
  static std::vector<std::string> texts(const std::vector<LogLine>& lines) {
    std::vector<std::string> all;
    all.reserve(lines.size());
    for (const LogLine& line : lines) {
      all.push_back(line.text);
    }
    return all;
  }

  ScratchFolder folder;
  fs::path log = folder / "1.0.log";
};

TEST_F(LogText, AMissingLogHasNoLines) {
  EXPECT_THAT(log_lines_before(log, end_of_log, 5), IsEmpty());
  EXPECT_THAT(log_lines_from(log, 0, 5), IsEmpty());
}

TEST_F(LogText, PagesBothWays) {
  folder.write("1.0.log", "one\n\nthree\nfour");
  const std::vector<LogLine> tail = log_lines_before(log, end_of_log, 2);
  EXPECT_THAT(texts(tail), ElementsAre("three", "four"));
  EXPECT_THAT(texts(log_lines_before(log, tail[0].begin, 5)), ElementsAre("one", ""));
  EXPECT_THAT(texts(log_lines_from(log, tail[0].end, 5)), ElementsAre("four"));
}

TEST_F(LogText, AHugeLineIsCutAndHidesNoOther) {
  std::string bar;
  for (int step = 1; step <= 100'000; ++step) {
    bar += std::format("\rstep {}", step);
  }
  folder.write("1.0.log", "first\nstart" + std::string(1 << 20, 'x') + "\r\n" + bar);
  const std::vector<LogLine> lines = log_lines_before(log, end_of_log, 5);
  ASSERT_THAT(texts(lines), ElementsAre("first", StartsWith("startxx"), "step 100000"));
  EXPECT_EQ(display_width(lines[1].text), 2000);
  EXPECT_EQ(log_lines_from(log, 0, 5), lines);
}

TEST_F(LogText, CrossesPartsAndNamesWhatWasDropped) {
  storage::LogWriter(log, 16).write("ab\ncd\nef....................\ngh\nijkl");
  const std::vector<LogLine> lines = log_lines_before(log, end_of_log, 9);
  EXPECT_THAT(texts(lines),
              ElementsAre("ab", "cd", "ef", StartsWith("[the log's size limit dropped 20"), "",
                          "gh", "ijkl"));
  EXPECT_EQ(log_lines_from(log, 0, 9), lines);
}

}  // namespace
}  // namespace jobq::display
