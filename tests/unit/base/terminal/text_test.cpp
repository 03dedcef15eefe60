#include "base/terminal/text.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"

namespace jobq {
namespace {

using testing::ElementsAre;

TEST(Printable, LeavesOrdinaryTextInAnyScript) {
  EXPECT_EQ(printable("lr=0.1 評価 é 🚀 a\\b"), "lr=0.1 評価 é 🚀 a\\b");
}

TEST(Printable, SpellsOutWhatCouldActOnATerminal) {
  EXPECT_EQ(printable("\x1b]0;title\x07"), R"(\x1b]0;title\x07)");
  EXPECT_EQ(printable("a\r\n\tb"), R"(a\r\n\tb)");
  EXPECT_EQ(printable("\u009b2J\x7f"), R"(\u009b2J\u007f)");
  EXPECT_EQ(printable("\u202egnp\u202c"), R"(\u202egnp\u202c)");
}

TEST(Printable, SpellsOutBytesThatAreNotUtf8) {
  EXPECT_EQ(printable("caf\xe9!"), R"(caf\xe9!)");
  EXPECT_EQ(printable("\xc0\x9b"), R"(\xc0\x9b)");
  EXPECT_EQ(printable("cut \xe8\xa9"), R"(cut \xe8\xa9)");
}

TEST(Printable, CanKeepLineBreaks) {
  EXPECT_EQ(printable_lines("one\x1b\n\ntwo\n"), "one\\x1b\n\ntwo\n");
}

TEST(DisplayWidth, CountsColumnsAndNotBytes) {
  EXPECT_EQ(display_width("評価"), 4);
  EXPECT_EQ(display_width("e\u0301"), 1);
  EXPECT_EQ(display_width("🚀"), 2);
}

TEST(Shortened, NeverSplitsAWideCharacterOrPassesTheWidth) {
  EXPECT_EQ(shortened("評価する", 8), "評価する");
  EXPECT_EQ(shortened("評価する", 7), "評価す…");
  EXPECT_EQ(shortened("評価する", 6), "評価…");
  EXPECT_EQ(shortened("評価する", 1), "…");
  EXPECT_EQ(shortened("評価する", 0), "");
}

TEST(Wrapped, BreaksAtSpacesAndKeepsLongWordsWhole) {
  EXPECT_THAT(wrapped("a bb /a/very/long/path c d", 4),
              ElementsAre("a bb", "/a/very/long/path", "c d"));
}

TEST(Split, KeepsEmptyParts) {
  EXPECT_THAT(split(":a::", ':'), ElementsAre("", "a", "", ""));
  EXPECT_THAT(split("", ':'), ElementsAre(""));
}

}  // namespace
}  // namespace jobq
