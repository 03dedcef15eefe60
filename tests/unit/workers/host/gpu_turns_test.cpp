#include "workers/host/gpu_turns.hpp"

#include <algorithm>
#include <random>

#include <gmock/gmock.h>

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr Instant noon{std::chrono::sys_days(std::chrono::year(2030) / 1 / 2) + 12h};

Standing waiting(uid_t user, std::string worker, double use) {
  return {.user = user, .worker = std::move(worker), .at = noon, .use = use, .wanted = {"0"}};
}

TEST(GpuTurns, ADeviceIsKeptForTheUserWhoHasUsedLeast) {
  const Standing heavy = waiting(1, "a", 2);
  const Standing light = waiting(2, "b", 1);
  EXPECT_THAT(kept_for_others(heavy, {light, waiting(3, "c", 1.5)}, noon),
              ElementsAre(Pair("0", 2)));
  EXPECT_THAT(kept_for_others(light, {heavy}, noon), IsEmpty());
}

TEST(GpuTurns, MoreWorkersGiveAUserNoMoreTurns) {
  Standing ended = waiting(1, "ended", 2);
  ended.is_alive = false;
  EXPECT_THAT(kept_for_others(waiting(1, "new", 0), {ended, waiting(2, "b", 1)}, noon),
              ElementsAre(Pair("0", 2)));
}

TEST(GpuTurns, UseHalvesInAnHourAndGrowsTowardsWhatIsHeld) {
  Standing standing{.at = noon, .use = 8, .inherited_use = 4, .held = {"0", "1"}};
  standing.advance_to(noon + 1h);
  EXPECT_DOUBLE_EQ(standing.use, 5);
  EXPECT_DOUBLE_EQ(standing.inherited_use, 2);
}

TEST(GpuTurns, NothingIsKeptForAWorkerThatIsDeadFrozenOrFromTheFuture) {
  std::vector others(3, waiting(2, "b", 0));
  others[0].is_alive = false;
  others[1].at -= 6s;
  others[2].at += 24h;
  EXPECT_THAT(kept_for_others(waiting(1, "a", 1), others, noon), IsEmpty());
}

/// Workers with endless tasks, each with a size and a length of its own.
class SharedHost {
 public:
  struct Member {
    Standing standing;
    int size = 1;
    int longest_minutes = 1;
    int starts = 0;
    int device_minutes = 0;
  };

  SharedHost(unsigned seed, int most_size) : dice_(seed) {
    for (int device = between(2, 8); device > 0; --device) {
      ends_[std::to_string(device)] = 0;
    }
    for (int count = between(2, 5); count > 0; --count) {
      members.push_back({.standing = {.user = static_cast<uid_t>(between(1, 3)),
                                      .worker = std::to_string(count),
                                      .at = noon,
                                      .use = static_cast<double>(between(0, 2))},
                         .size = between(1, std::min(most_size, devices())),
                         .longest_minutes = between(1, 20)});
    }
  }

  [[nodiscard]] int devices() const { return static_cast<int>(ends_.size()); }

  /// Returns how many devices are left idle.
  int pass_a_minute() {
    const Instant now = noon + std::chrono::minutes(++minute_);
    for (Member& member : members) {
      Standing& standing = member.standing;
      standing.advance_to(now);
      member.device_minutes += static_cast<int>(standing.held.size());
      std::erase_if(standing.held, [&](const std::string& id) { return ends_[id] <= minute_; });
      standing.wanted.clear();
      for (const auto& [id, end] : ends_) {
        if (member.size + std::ssize(standing.held) <= devices()) {
          standing.wanted.insert(id);
        }
      }
    }
    std::ranges::shuffle(members, dice_);
    while (std::ranges::any_of(members, [&](Member& member) { return start(member, now); })) {
    }
    return static_cast<int>(
        std::ranges::count_if(ends_, [&](const auto& end) { return end.second <= minute_; }));
  }

  std::vector<Member> members;

 private:
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(dice_); }

  bool start(Member& member, Instant now) {
    std::vector<Standing> others;
    for (const Member& other : members) {
      if (&other != &member) {
        others.push_back(other.standing);
      }
    }
    const auto kept = kept_for_others(member.standing, others, now);
    std::vector<std::string> taken;
    for (const auto& [id, end] : ends_) {
      if (end <= minute_ && !kept.contains(id) && std::ssize(taken) < member.size) {
        taken.push_back(id);
      }
    }
    if (std::ssize(taken) < member.size) {
      return false;
    }
    const int end = minute_ + between(1, member.longest_minutes);
    for (const std::string& id : taken) {
      ends_[id] = end;
      member.standing.held.insert(id);
    }
    ++member.starts;
    return true;
  }

  std::mt19937 dice_;
  int minute_ = 0;
  /// When each device comes free.
  std::map<std::string, int> ends_;
};

constexpr int minutes_in_a_day = 24 * 60;

TEST(GpuTurns, TasksOfAnySizeKeepStartingAndNeverWaitForEachOther) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    SharedHost host(seed, 8);
    for (int day = 0; day < 2; ++day) {
      for (int minute = 0; minute < minutes_in_a_day; ++minute) {
        ASSERT_LT(host.pass_a_minute(), host.devices());
      }
      for (SharedHost::Member& member : host.members) {
        EXPECT_GT(std::exchange(member.starts, 0), 0);
      }
    }
  }
}

TEST(GpuTurns, SweepsLeaveNothingIdleAndGiveEachUserAnEqualShare) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    SharedHost host(seed, 1);
    for (int minute = 0; minute < minutes_in_a_day; ++minute) {
      ASSERT_EQ(host.pass_a_minute(), 0);
    }
    std::map<uid_t, double> shares;
    for (const SharedHost::Member& member : host.members) {
      shares[member.standing.user] +=
          1.0 * member.device_minutes / minutes_in_a_day / host.devices();
    }
    for (const auto& [user, share] : shares) {
      EXPECT_NEAR(share, 1.0 / static_cast<double>(shares.size()), 0.1);
    }
  }
}

}  // namespace
}  // namespace jobq::workers
