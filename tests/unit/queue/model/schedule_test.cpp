#include "queue/model/schedule.hpp"

#include <gmock/gmock.h>

namespace jobq {
namespace {

using testing::ElementsAre;
using testing::Optional;

Capacity box(int cpus, int gpus) {
  Capacity capacity{.cpus = cpus, .memory = 100};
  for (int index = 0; index < gpus; ++index) {
    capacity.gpus.push_back({.id = std::to_string(index), .model = "NVIDIA GeForce RTX 4090"});
  }
  return capacity;
}

Needs needs(int cpus, double gpus = 0, int memory = 0) {
  return {.pool = "default",
          .cpus = cpus,
          .memory = memory,
          .gpu_millis = static_cast<int>(gpus * whole_gpu)};
}

auto offer(Room& room, TaskId task, const Needs& wanted, int priority = 0) {
  return room.offer({.priority = priority, .task = task}, wanted, true);
}

TEST(Resources, AGpuTypeMatchesWholeWords) {
  EXPECT_TRUE(gpu_type_matches("4090", "NVIDIA GeForce RTX 4090"));
  EXPECT_TRUE(gpu_type_matches("rtx4090", "NVIDIA GeForce RTX 4090"));
  EXPECT_TRUE(gpu_type_matches("a100", "NVIDIA A100-SXM4-80GB"));
  EXPECT_FALSE(gpu_type_matches("A10", "NVIDIA A100-SXM4-80GB"));
  EXPECT_FALSE(gpu_type_matches("4090", ""));
}

TEST(Resources, TheShortfallNamesWhatIsMissing) {
  Capacity capacity = box(4, 2);
  capacity.labels = {{"rack", "a"}};
  Needs wanted = needs(5, 3, 101);
  wanted.pool = "lab";
  wanted.labels = {{"rack", "b"}};
  wanted.volumes = {"data"};
  wanted.gpu_type = "H100";

  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::pool);
  capacity.pool = "lab";
  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::label);
  capacity.labels["rack"] = "b";
  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::volume);
  capacity.volumes = {"data"};
  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::gpu_type);
  wanted.gpu_type = "4090";
  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::gpus);
  wanted.gpu_millis = 2000;
  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::cpus);
  wanted.cpus = 4;
  EXPECT_EQ(first_shortfall(wanted, capacity), Resource::memory);
  wanted.memory = 100;
  EXPECT_EQ(first_shortfall(wanted, capacity), std::nullopt);
}

TEST(Room, SharesFillOneDeviceAndLeaveTheOthersWhole) {
  Room room(box(9, 3), {}, {"0"});

  EXPECT_THAT(offer(room, 1, needs(1, 0.5)), Optional(ElementsAre("1")));
  EXPECT_THAT(offer(room, 2, needs(1, 0.25)), Optional(ElementsAre("1")));
  EXPECT_THAT(offer(room, 3, needs(1, 1)), Optional(ElementsAre("2")));
  EXPECT_THAT(offer(room, 4, needs(1, 0.25)), Optional(ElementsAre("1")));
  EXPECT_FALSE(offer(room, 5, needs(1, 0.25)));
}

TEST(Room, MemoryIsCountedOnlyForTasksThatAskForIt) {
  Room room(box(9, 0), {}, {});

  EXPECT_TRUE(offer(room, 1, needs(1, 0, 60)));
  EXPECT_FALSE(offer(room, 2, needs(1, 0, 60)));
  EXPECT_TRUE(offer(room, 3, needs(1)));
}

TEST(Room, ATaskWaitingForAGpuDoesNotBlockCpuTasks) {
  for (const int priority : {0, 9}) {
    Room room(box(2, 1), {{.place = {.task = 1}, .needs = needs(1, 1), .gpus = {"0"}}}, {});

    EXPECT_FALSE(offer(room, 2, needs(1, 1), priority));
    EXPECT_TRUE(offer(room, 3, needs(1)));
  }
}

TEST(Room, ATaskThatCanNeverFitOrWhoseGpuIsTakenKeepsNoRoom) {
  Room room(box(2, 2), {}, {"1"});

  EXPECT_FALSE(offer(room, 1, needs(3)));
  EXPECT_FALSE(offer(room, 2, needs(2, 2)));
  EXPECT_TRUE(offer(room, 3, needs(2, 1)));
}

TEST(Room, LaterTasksMayUseOnlyWhatALargeOneWillNotNeed) {
  Room room(box(4, 0), {{.place = {.task = 1}, .needs = needs(2)}}, {});

  EXPECT_FALSE(offer(room, 2, needs(3)));
  EXPECT_TRUE(offer(room, 3, needs(1)));
  EXPECT_FALSE(offer(room, 4, needs(1)));
  EXPECT_EQ(room.reserved_for(), 2);
}

/// Small tasks keep coming behind a large one, and the oldest running one ends each round.
int rounds_until_large_starts(const Needs& large, const Needs& small) {
  std::vector<Allotment> running;
  TaskId next = 1000;
  for (int round = 0; round < 100; ++round) {
    Room room(box(8, 4), running, {});
    if (round > 0 && offer(room, 1, large)) {
      return round;
    }
    while (const auto gpus = offer(room, ++next, small)) {
      running.push_back({.place = {.task = next}, .needs = small, .gpus = *gpus});
    }
    running.erase(running.begin());
  }
  return 100;
}

TEST(Room, ALargeTaskIsNotStarvedByEndlessSmallOnes) {
  EXPECT_EQ(rounds_until_large_starts(needs(1, 4), needs(1, 1)), 4);
  EXPECT_EQ(rounds_until_large_starts(needs(1, 4), needs(1, 0.5)), 8);
  EXPECT_EQ(rounds_until_large_starts(needs(8), needs(1)), 8);
  EXPECT_EQ(rounds_until_large_starts(needs(1, 0, 100), needs(1, 0, 25)), 4);
}

}  // namespace
}  // namespace jobq
