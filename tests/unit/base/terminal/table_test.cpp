#include "base/terminal/table.hpp"

#include <gtest/gtest.h>

#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

Table tasks_on(const Screen& screen) {
  Table table({{.title = "ID", .align_right = true},
               {.title = "NAME", .shrinks_to = 5, .drop_order = 1},
               {.title = "EMPTY"},
               {.title = "COMMAND", .shrinks_to = 10}},
              screen);
  table.add({{"9"}, {"評価する"}, {}, {"python evaluate.py --all"}});
  table.add({{"100"}, {"a\nb", Colour::red}});
  return table;
}

TEST(Table, AlignsByColumnsAndHidesWhatIsEmpty) {
  EXPECT_EQ(tasks_on({}).render(),
            " ID  NAME      COMMAND\n"
            "  9  評価する  python evaluate.py --all\n"
            "100  a\\nb\n");
}

TEST(Table, CutsTheWidestColumnFirst) {
  EXPECT_EQ(tasks_on({.width = 27}).render(),
            " ID  NAME      COMMAND\n"
            "  9  評価する  python eval…\n"
            "100  a\\nb\n");
}

TEST(Table, DropsAColumnWhenCuttingIsNotEnough) {
  EXPECT_EQ(tasks_on({.width = 20}).render(),
            " ID  COMMAND\n"
            "  9  python evaluat…\n"
            "100\n");
}

TEST(Table, FitsAScreenOfAnyWidth) {
  for (std::size_t width = 1; width < 50; ++width) {
    for (const std::string& line : split(tasks_on({.width = width}).render(), '\n')) {
      EXPECT_LE(display_width(line), width) << line;
    }
  }
}

TEST(Table, ColoursCellsWithoutMovingThem) {
  EXPECT_TRUE(tasks_on({.colour = true}).render().ends_with("\n100  \x1b[31ma\\nb\x1b[0m\n"));
}

TEST(Table, PagesShareOneLineOfTitlesAndKeepColumnsThatMayFillLater) {
  Table table({{.title = "ID"}, {.title = "ERROR"}}, {});
  table.add({{"1"}});
  EXPECT_EQ(table.render_page(), "ID  ERROR\n1\n");
  table.add({{"2"}, {"oops"}});
  EXPECT_EQ(table.render_page(), "2   oops\n");
}

}  // namespace
}  // namespace jobq
