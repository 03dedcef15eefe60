#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "clients/web/guard.hpp"
#include "clients/web/url.hpp"
#include "tests/support/refusal.hpp"

namespace jobq::web {
namespace {

TEST(Url, AValueCannotLeaveItsPlace) {
  EXPECT_EQ(group_url("../a b&c=#\"<é").str(), "/group?name=../a%20b%26c%3D%23%22%3C%C3%A9");
}

TEST(Url, TheSameChoicesGiveTheSameAddressInAnyOrder) {
  const Url one = list_url().with("state", "ready").with("from", 7).with("q", "x").without("q");

  EXPECT_EQ(one.str(), "/?from=7&state=ready");
  EXPECT_EQ(list_url().with("from", 7).with("state", "ready").str(), one.str());
}

TEST(Url, ANumberOutOfRangeIsRefusedByName) {
  EXPECT_EQ(list_url().small("rank"), std::nullopt);
  EXPECT_EQ(list_url().with("rank", 3).small("rank"), 3);
  for (const char* value : {"-1", "1.5", "x", "4294967296"}) {
    EXPECT_THAT(
        refusal_as<UsageError>([&] { return list_url().with("rank", value).small("rank"); }),
        testing::StartsWith("'rank' in the address must be a whole number from 0 to"));
  }
}

TEST(Guard, KnowsLoopbackAndTheAllowedNamesOnAnyPort) {
  const Guard guard({"GPU1.lab:8750", "[fd00::1]", "fd00::2"});

  for (const char* host :
       {"localhost", "127.0.0.1:1", "[::1]", "[::1]:9", "gpu1.lab", "[fd00::1]:80", "[fd00::2]"}) {
    EXPECT_EQ(guard.objection({.host = host}), std::nullopt) << host;
  }
  for (const char* host : {"", ":80", "80", "127.0.0.11", "localhost:80@a", "[::2]", "fd00:"}) {
    EXPECT_NE(guard.objection({.host = host}), std::nullopt) << host;
  }
}

TEST(Guard, AnOriginMustBeTheVeryHostThatWasAsked) {
  const Guard guard({});

  for (const char* origin : {"http://localhost:8750", "https://LOCALHOST:8750"}) {
    EXPECT_EQ(guard.objection({.host = "localhost:8750", .origin = origin}), std::nullopt);
  }
  for (const char* origin : {"http://localhost:87501", "http://localhost", "null"}) {
    EXPECT_NE(guard.objection({.host = "localhost:8750", .origin = origin}), std::nullopt);
  }
}

}  // namespace
}  // namespace jobq::web
