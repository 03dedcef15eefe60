#include "jobs/ml/formats/csv_table.hpp"

#include <string>
#include <utility>

#include <gmock/gmock.h>

#include "jobs/ml/error.hpp"
#include "tests/support/refusal.hpp"

namespace jobq::ml {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

CsvTable read(const std::string& text, CsvOptions options = {}) {
  options.target = options.target.empty() ? "y" : options.target;
  return parse_csv_table(text, options);
}

std::string refusal_of(const std::string& text, const CsvOptions& options = {}) {
  return refusal_as<ml::Error>([&] { read(text, options); });
}

std::string utf16(const std::string& ascii) {
  std::string wide = "\xFF\xFE";
  for (const char c : ascii) {
    wide += {c, '\0'};
  }
  return wide;
}

TEST(CsvTable, EveryWayOfSavingATableGivesTheSameNumbers) {
  for (const std::string& text : {
           "a,y,b\n1.5,7,-2\n1234.5,8,0.25\n"s,
           "\xEF\xBB\xBF"
           "a,y,b\r\n1.5,7,-2\r\n1234.5,8,0.25"s,
           "a,y,b\r1.5,7,-2\r1234.5,8,0.25\r"s,
           "a;y;b\n1,5;7;-2\n1234,5;8;0,25\n"s,
           "sep=;\na;y;b\n1,5;7;\u22122\n1.234,5;8;,25\n"s,
           "a|y|b\n15e-1|+7|-2.\n1 234.5|8|.25\n"s,
           "\"a\",\"y\",\"b\"\n\"1,5\",\"7\",\"-2\"\n\"1234,5\",8,\"0,25\"\n"s,
           "a, Y , b\n 1.5 , 7 , -2\n \"1,234.5\" , 8 , 0.25\n"s,
           "\n\na,y,b,,\n\n1.5,7,-2,,\n,,,,\n   \n1234.5,8,0.25\n\n"s,
           "\"Results, 2024\nPlot of x, y\nby the lab\na,y,b\n1.5,7,-2\n1234.5,8,0.25\n"s,
           ",a,y,b\n0,1.5,7,-2\n1,1234.5,8,0.25\n"s,
           ",,a,y,b\n,,1.5,7,-2\n,,1234.5,8,0.25\n"s,
           "a,y,b\n1.5,7,-2\na,y,b\n1234.5,8,0.25\n"s,
           "a\ty\tb\r\n1.5\t7\t-2\r\n1234.5\t8\t0.25\r\n"s,
       }) {
    SCOPED_TRACE(text);
    const CsvTable table = read(text);
    EXPECT_THAT(table.features, ElementsAre("a", "b"));
    EXPECT_THAT(table.values, ElementsAre(1.5, -2, 1234.5, 0.25));
    EXPECT_THAT(table.targets, ElementsAre(7, 8));
  }
}

TEST(CsvTable, OtherCellsSettleAnAmbiguousNumber) {
  EXPECT_THAT(read("x;y\n1,234;0,5\n").values, ElementsAre(1.234F));
  EXPECT_THAT(read("x;y\n1,234;0.5\n").values, ElementsAre(1234));
  EXPECT_THAT(read("x;y\n0,5;1.234\n").targets, ElementsAre(1234));
  EXPECT_THAT(read("x,y\n1.234,5\n").values, ElementsAre(1.234F));
  EXPECT_THAT(read("x;y\n1,234;5\n", {.decimal = DecimalMark::comma}).values, ElementsAre(1.234F));
}

TEST(CsvTable, NamesInTheTargetBecomeClassesWhateverTheirCase) {
  const CsvTable table = read("x,y\n1,dog\n2,\"Cat, \"\"big\"\"\"\n3,DOG\n4, dog\n");
  EXPECT_THAT(table.labels, ElementsAre("Cat, \"big\"", "dog"));
  EXPECT_THAT(table.targets, ElementsAre(1, 0, 1, 1));
}

TEST(CsvTable, TheSpaceWithinANameMakesNoNewClass) {
  EXPECT_THAT(read("x,y\n1,sea lion\n2,sea\u00A0lion\n3,\"sea \n lion\"\n4,sealion\n").targets,
              ElementsAre(0, 0, 0, 1));
}

TEST(CsvTable, GivenColumnsAndClassesKeepTheirOrder) {
  const CsvTable table =
      read("note,b,y,a\nfine,2,cat,1\n", {.features = {"A", "b"}, .labels = {"dog", "cat"}});
  EXPECT_THAT(table.values, ElementsAre(1, 2));
  EXPECT_THAT(table.targets, ElementsAre(1));
}

TEST(CsvTable, ExcludedColumnsMayHoldAnything) {
  const std::string text = "Id,x,note,y\n1,5,fine,7\n2,6,,8\n";
  EXPECT_THAT(read(text, {.exclude = {"id", "note"}}).values, ElementsAre(5, 6));
  EXPECT_THAT(refusal_of(text, {.exclude = {"notes"}}), HasSubstr("has no column 'notes'"));
}

TEST(CsvTable, AGapIsNaNHoweverItIsWritten) {
  const CsvTable table = read("x,y\n,1\nNA,1\n?,1\nNone,1\n#N/A,1\n7,n/a\n");
  EXPECT_THAT(table.values, ElementsAre(IsNan(), IsNan(), IsNan(), IsNan(), IsNan(), 7));
  EXPECT_THAT(table.targets.back(), IsNan());
  EXPECT_THAT(table.warnings,
              ElementsAre(HasSubstr("row 7, column 'y': the target 'n/a' is missing")));
}

TEST(CsvTable, AListedClassIsNoGap) {
  EXPECT_THAT(read("x,y\n1,+\n2,-\n3,\n", {.labels = {"-", "+"}}).targets,
              ElementsAre(1, 0, IsNan()));
}

TEST(CsvTable, TextIsCategoriesIfItRepeatsAndIsLeftOutIfNot) {
  std::string text = "name,ticket,class,blank,y\n";
  for (int i = 0; i < 60; ++i) {
    text +=
        concat("Mr ", i, i % 4 == 0 ? ",PC " : ",", 100 + i, i % 2 == 0 ? ",1st" : ",2ND", ",,1\n");
  }
  const CsvTable table = read(text + "Mr X,7,2nd,,1\n");
  EXPECT_THAT(table.features, ElementsAre("class"));
  EXPECT_THAT(table.texts.at(0), ElementsAre("1st", "2ND"));
  EXPECT_THAT(table.warnings, ElementsAre(HasSubstr("hardly repeats: 'name', 'ticket', 'blank'")));
}

TEST(CsvTable, ManyDifferentNumbersAreNoCategoriesWhateverLiesAmongThem) {
  std::string text = "x,y\n";
  for (int i = 0; i < 30; ++i) {
    text += concat(i, ",1\nunknown,1\nunknown,1\n");
  }
  EXPECT_THAT(refusal_of(text), HasSubstr("row 3, column 'x': 'unknown' is not a plain number"));
}

TEST(CsvTable, CodesAreCategoriesOnRequest) {
  const CsvTable table = read("x,y\n3,1\n10,1\n3.0,1\n", {.categorical = {"X"}});
  EXPECT_THAT(table.texts.at(0), ElementsAre("3", "10"));
  EXPECT_THAT(table.values, ElementsAre(0, 1, 0));
}

TEST(CsvTable, GivenCategoriesLeaveAllOtherColumnsNumbers) {
  EXPECT_THAT(refusal_of("x,y\nlow,1\nlow,2\n", {.categories = Categories()}),
              HasSubstr("row 2, column 'x': 'low' is not a plain number"));
}

TEST(CsvTable, AClassOfOneRowAmongLargeOnesIsPointedOut) {
  std::string text = "x,y\n1,low.\n";
  EXPECT_TRUE(read(text + "2,low\n3,low\n4,low\n").warnings.empty());
  for (int i = 0; i < 10; ++i) {
    text += "2,low\n3,high\n";
  }
  EXPECT_THAT(read(text).warnings,
              ElementsAre(HasSubstr("row 2, column 'y': no other row has the class 'low.'")));
}

TEST(CsvTable, SoIsACategoryOfOneRow) {
  std::string text = "x,y\n";
  for (int i = 0; i < 10; ++i) {
    text += "low,1\nhigh,2\n";
  }
  EXPECT_TRUE(read(text).warnings.empty());
  EXPECT_THAT(read(text + "low.,1\n").warnings,
              ElementsAre(HasSubstr("row 22, column 'x': no other row has the category 'low.'")));
}

TEST(CsvTable, NamesAreReadInTheGivenEncoding) {
  const auto name_in = [](const std::string& bytes, const std::string& encoding) {
    return read(bytes, {.encoding = encoding}).features.at(0);
  };
  EXPECT_EQ(name_in("é€😀,y\n1,2\n", "UTF-8"), "é€😀");
  EXPECT_EQ(name_in("h\xF6he \x80,y\n1,2\n", "windows-1252"), "höhe €");
  EXPECT_EQ(name_in(utf16("\ty\r\n1\t2\r\n").insert(2, "\x3D\xD8\x00\xDE"s), "utf-16"), "😀");
  EXPECT_EQ(name_in("\xFE\xFF\0\xE9\0,\0y\0\n\0001\0,\0002"s, "utf-16"), "é");
  EXPECT_EQ(name_in(std::string(100'000, '\xE9') + ",y\n1,2\n", "latin1").size(), 200'000);
}

TEST(CsvTable, BytesThatAreNotInTheEncodingAreNamedWithTheirLine) {
  // The last four only have the shape of UTF-8: too long a form, a surrogate, past the last code,
  // and cut short.
  for (const std::string bad :
       {"caf\xE9\n", "\xC1\xBB", "\xED\xB0\xB0", "\xF7\xB0\xB0\xB0", "\xC3"}) {
    for (const std::string end : {"\n", "\r\n", "\r"}) {
      EXPECT_THAT(
          refusal_of("x,y" + end + "1,grün" + end + "2," + bad),
          HasSubstr("line 3 is not UTF-8 text; mend that line, or name the file's encoding"));
    }
  }
  EXPECT_THAT(refusal_of(utf16("x,y\n1,2\n")), HasSubstr("line 1 is not UTF-8 text"));
  EXPECT_THAT(refusal_of(utf16("x,y\n1,2\n").substr(2)), HasSubstr("'encoding' to utf-16le"));
  EXPECT_THAT(refusal_of(utf16("x,y\n1,") + "\x3D\xD8", {.encoding = "utf-16"}),
              HasSubstr("line 2 is not utf-16 text"));
  EXPECT_THAT(refusal_of("x,y\n1,2\n", {.encoding = "ansi"}), HasSubstr("'ansi' is unknown"));
}

TEST(CsvTable, WhatCannotBeReadForCertainIsNamedWithItsRow) {
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, std::string>>{
           {"x;y\n1;2\n1,234;5\n", "row 3, column 'x': '1,234' could be 1234 or 1.234"},
           {"x;y\n1.5;2,5\n1.234;5\n", "row 3, column 'x': '1.234' could be 1.234 or 1234"},
           {"x,y\n1,\n2,N/A\n", "row 2, column 'y': the value is missing, as in every row"},
           {"x,y\n1,2\n1,3\n\nl,3\n", "row 5, column 'x': 'l' is not a plain number"},
           {"x,y\n5 kg,1\n6 kg,2\n", "row 2, column 'x': '5 kg' is not a plain number"},
           {"x,y\nAnn,1\nBob,2\n", "it has only columns that are empty, or whose text hardly"},
           {"x,y\n1,2\n2,3\n3,1O\n", "row 4, column 'y': '1O' is not a plain number"},
           {"x,y\n1,5%\n2,5%\n", "row 2, column 'y': '5%' is not a plain number"},
           {"x,y\n1,5 kg\n2,6 kg\n3,7 kg\n", "does not look like classes"},
           {"x,y\n1e99,2\n", "row 2, column 'x': '1e99' is not a plain number"},
           {"x,y\n01.02.2024,2\n", "row 2, column 'x': '01.02.2024' is not a plain number"},
           {"x,y\n\x1b[2J,2\n1,2\n", "row 2, column 'x': '\\x1b[2J' is not"},
           {"x,y\n1,5,2\n", "row 2 has 3 cells, but the header names 2 columns"},
           {"x,y\n1,2\n3\n", "row 3 has 1 cell, but the header names 2 columns"},
           {"x,,y\n1,5,2\n", "row 2 has '5' in column 2, which has no name"},
           {",x,y\n0.5,1,2\n", "row 2 has '0.5' in column 1, which has no name"},
           {"x,y\n1,2\n\"3,4\n", "row 3 opens a quote that is never closed"},
           {"x,y\n1,2\n\"3\"4,4\n", "row 3 has '4' after a closing quote"},
           {"1,2\nx,y\n3,4\n", "row 1 holds numbers but lies above the header in row 2"},
           {"x,y,y\n1,2,3\n", "has 2 columns named 'y'"},
           {"x,z\n1,2\n", "no header with a column 'y' beside others was found (it starts 'x,z')"},
           {"y" + std::string(1'000'000, ','), "row 1 has more than the limit of 1000000 columns"},
           {"\n", "it is empty"},
           {"x,y\n", "no rows below its header"},
           {"PK\x03\x04\xFF", "not a text file"},
           {"\0\0\x08\x01\xFF"s, "give the folder that holds IDX files"},
       }) {
    EXPECT_THAT(refusal_of(text), HasSubstr(message));
  }
  EXPECT_THAT(refusal_of("x,y\n1,cow\n", {.labels = {"cat", "dog"}}),
              HasSubstr("row 2, column 'y': 'cow' is none of the classes"));
  EXPECT_THAT(refusal_of("x;y\n1,5;2\n", {.decimal = DecimalMark::point}),
              HasSubstr("row 2, column 'x': '1,5' does not fit the parameter 'decimal'"));
}

}  // namespace
}  // namespace jobq::ml
