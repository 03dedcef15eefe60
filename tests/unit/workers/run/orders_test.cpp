#include "workers/keeper/orders.hpp"

#include <gtest/gtest.h>

namespace jobq::workers {
namespace {

TEST(KeeperOrders, ArriveWholeAndOneAtATime) {
  const RunOrder order{.command = {"echo", "", "\xff not UTF-8"},
                       .environment = {{"EMPTY", ""}, {"SUM", "1+1=2"}},
                       .attempt = 3,
                       .gpu_locks = {"a", "b"},
                       .keep_warm_ms = 60'000};
  std::string bytes = encode(order) + encode(Exit{.intervention = Outcome::oom});

  const auto first = std::get<RunOrder>(decode(bytes).value());
  const auto second = std::get<Exit>(decode(bytes).value());

  EXPECT_EQ(first.command, order.command);
  EXPECT_EQ(first.environment, order.environment);
  EXPECT_EQ(first.gpu_locks, order.gpu_locks);
  EXPECT_EQ(first.keep_warm_ms, 60'000);
  EXPECT_EQ(second.code, -1);
  EXPECT_EQ(second.intervention, Outcome::oom);
  EXPECT_EQ(bytes, "");
}

TEST(KeeperOrders, ARecordThatIsCutOffOrZeroedIsNoExit) {
  const std::string whole = encode(plain_exit());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    std::string part = whole.substr(0, size);
    EXPECT_FALSE(decode(part)) << size;
    EXPECT_EQ(part.size(), size);
  }
  std::string zeros(whole.size(), '\0');
  EXPECT_FALSE(decode(zeros));
}

TEST(KeeperOrders, AnotherReleaseMaySendFewerFieldsOrMore) {
  const auto resized = [](int by) {
    constexpr std::size_t place_of_size = 8;
    std::string bytes = encode(StopOrder{.reason = Outcome::lost, .at_once = true});
    bytes[place_of_size] = static_cast<char>(bytes[place_of_size] + by);
    bytes.resize(bytes.size() + by, 'x');
    return std::get<StopOrder>(decode(bytes).value());
  };

  constexpr int all_but_the_reason = 16;
  EXPECT_EQ(resized(-all_but_the_reason).reason, Outcome::lost);
  EXPECT_FALSE(resized(-all_but_the_reason).at_once);
  EXPECT_TRUE(resized(8).at_once);
}

}  // namespace
}  // namespace jobq::workers
