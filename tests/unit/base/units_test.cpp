#include "base/units.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"

namespace jobq {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Units, ReadsDurationsAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("0.25"), 250ms);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration(" 1 H 5 min "), 65min);
  EXPECT_EQ(parse_duration("2d"), 48h);
}

TEST(Units, RefusesWhatIsNoDuration) {
  for (const char* text : {"", "s", "-5s", "5x", "1h30", "1.2.3s", "1,5h", "1:30", "1e3", "nan"}) {
    EXPECT_THAT([&] { parse_duration(text); },
                ThrowsMessage<UsageError>(HasSubstr("is not a duration")))
        << text;
  }
  EXPECT_THAT([] { parse_duration("99999999999999999999d"); },
              ThrowsMessage<UsageError>(HasSubstr("limit of 3650d")));
}

TEST(Units, ReadsSizesInPowersOf1024) {
  EXPECT_EQ(parse_size("512M"), 512LL << 20);
  EXPECT_EQ(parse_size("8gb"), 8LL << 30);
  EXPECT_EQ(parse_size("1.5 GiB"), 3LL << 29);
  EXPECT_EQ(parse_size("100"), 100);
  for (const char* text : {"", "G", "-1G", "8X", "1G1M", "2000T"}) {
    EXPECT_THROW(parse_size(text), UsageError) << text;
  }
}

TEST(Units, RoundingCarriesIntoTheNextUnit) {
  EXPECT_EQ(format_duration(250ms), "250ms");
  EXPECT_EQ(format_duration(4240ms), "4.2s");
  EXPECT_EQ(format_duration(9990ms), "10s");
  EXPECT_EQ(format_duration(59'600ms), "1m");
  EXPECT_EQ(format_duration(185s), "3m05s");
  EXPECT_EQ(format_duration(130min), "2h10m");
  EXPECT_EQ(format_duration(24h - 1s), "1d");
  EXPECT_EQ(format_duration(-5s), "0s");

  EXPECT_EQ(format_size(0), "0B");
  EXPECT_EQ(format_size(512LL << 20), "512M");
  EXPECT_EQ(format_size(8000LL << 20), "7.8G");
  EXPECT_EQ(format_size((1LL << 30) - 1), "1G");
}

}  // namespace
}  // namespace jobq
