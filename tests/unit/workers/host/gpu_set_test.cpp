#include "workers/host/gpu_set.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "tests/support/fake_clock.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Ids = std::vector<std::string>;

class GpuSetTest : public testing::Test {
 protected:
  void SetUp() override {
    // Once it is loaded, its soname leads here even on a host with the real library.
    ASSERT_NE(::dlopen(NVML_STAND_IN, RTLD_NOW), nullptr);
    ::setenv("NVML_STAND_IN", (folder / "nvml").c_str(), 1);
    driver_says("gpu 24000 NVIDIA GeForce RTX 4090\ngpu 80000 NVIDIA A100\n");
  }

  void driver_says(std::string_view text) { folder.write("nvml", text); }

  GpuSet worker(const std::optional<Ids>& devices = {}) { return {devices, environment, clock}; }

  bool is_passed_over(const std::string& use) {
    driver_says("gpu 24000 RTX\n" + use);
    return worker().hold_free().contains("0");
  }

  static File start_task(const GpuSet& gpus, const std::string& id) {
    File lock = File::open(gpus.use_lock(id), O_RDONLY);
    EXPECT_EQ(::flock(lock.descriptor(), LOCK_SH | LOCK_NB), 0);
    return lock;
  }

  static void fail_quickly(GpuSet& gpus, const Ids& ids, int times) {
    for (int run = 0; run < times; ++run) {
      gpus.record_run(ids, Outcome::failed, 2s);
    }
  }

  static Ids notices(GpuSet& gpus) {
    Ids lines;
    for (const protocol::Notice& notice : gpus.take_notices()) {
      lines.push_back(notice.kind + ": " + notice.detail);
    }
    return lines;
  }

  ScratchFolder folder;
  FakeClock clock;
  Environment environment{{"JQ_LOCK_DIR", (folder / "locks").string()}};
};

TEST_F(GpuSetTest, FindsTheDevicesAndTheirModels) {
  EXPECT_THAT(worker().gpus(),
              ElementsAre(Gpu{"0", "NVIDIA GeForce RTX 4090"}, Gpu{"1", "NVIDIA A100"}));
}

TEST_F(GpuSetTest, ReadsCudaVisibleDevicesAsCudaDoes) {
  const std::vector<std::pair<std::string, Ids>> cases{{"1", {"1"}},
                                                       {"1, 0", {"1", "0"}},
                                                       {"", {}},
                                                       {"-1", {}},
                                                       {"0,7,1", {"0"}},
                                                       {"GPU-", {}},
                                                       {"GPU-1bad", {"GPU-1bad"}},
                                                       {"MIG-12", {"MIG-12"}}};
  for (const auto& [visible, expected] : cases) {
    environment["CUDA_VISIBLE_DEVICES"] = visible;
    const GpuSet gpus = worker();
    Ids ids;
    for (const Gpu& gpu : gpus.gpus()) {
      ids.push_back(gpu.id);
    }
    EXPECT_EQ(ids, expected) << visible;
  }
}

TEST_F(GpuSetTest, TakesGivenDevicesAtTheirWord) {
  environment["CUDA_VISIBLE_DEVICES"] = "";
  GpuSet gpus = worker(Ids{"1", "MIG-GPU-a/1/0"});
  EXPECT_THAT(gpus.gpus(), ElementsAre(Gpu{"1", "NVIDIA A100"}, Gpu{"MIG-GPU-a/1/0", ""}));
  EXPECT_THAT(gpus.hold_free(), IsEmpty());
}

TEST_F(GpuSetTest, RefusesOneDeviceUnderTwoNames) {
  EXPECT_THAT([this] { worker(Ids{"1", "GPU-1bad"}); },
              testing::ThrowsMessage<UsageError>(HasSubstr("GPU GPU-1bad is listed twice")));
}

TEST_F(GpuSetTest, SaysWhyAnInstalledDriverGivesNoDevices) {
  driver_says("mismatch\ngpu 24000 RTX\n");
  GpuSet gpus = worker();
  EXPECT_THAT(gpus.gpus(), IsEmpty());
  EXPECT_THAT(notices(gpus), ElementsAre(HasSubstr("Driver/library version mismatch")));
}

TEST_F(GpuSetTest, ALostDeviceLeavesTheOthersUsable) {
  GpuSet before = worker();
  driver_says("gpu 24000 RTX\nlost\ngpu 80000 A100\n");
  EXPECT_THAT(before.hold_free(), ElementsAre("0"));
  EXPECT_THAT(notices(before), ElementsAre(HasSubstr("gpu-error: GPU 0 has fallen off")));

  GpuSet after = worker();
  EXPECT_THAT(after.gpus(), ElementsAre(Gpu{"1", "A100"}));
  EXPECT_THAT(notices(after), ElementsAre(HasSubstr("cannot reach GPU 0")));
}

TEST_F(GpuSetTest, PassesOverWorkButNotADesktop) {
  EXPECT_TRUE(is_passed_over("compute 7 300"));
  EXPECT_TRUE(is_passed_over("compute 7 -1"));
  EXPECT_TRUE(is_passed_over("hidden 3000"));
  EXPECT_TRUE(is_passed_over("hidden 3000\nold-driver"));
  EXPECT_TRUE(is_passed_over("graphics 7 20000"));

  EXPECT_FALSE(is_passed_over("graphics 7 900\ngraphics 8 700\nhidden 200"));
  EXPECT_FALSE(is_passed_over("graphics 7 260\ncompute 7 260"));
  EXPECT_FALSE(is_passed_over("compute 7 28"));
}

TEST_F(GpuSetTest, SeesWorkAmongManyProcesses) {
  std::string use;
  for (int pid = 1; pid <= 100; ++pid) {
    use += "compute " + std::to_string(pid) + " 1\n";
  }
  EXPECT_TRUE(is_passed_over(use + "compute 101 300"));
}

TEST_F(GpuSetTest, TheUserCanSayHowMuchMemoryIsBusy) {
  environment["JQ_GPU_BUSY_AT"] = "4G";
  EXPECT_FALSE(is_passed_over("compute 7 4000"));
  EXPECT_TRUE(is_passed_over("graphics 7 4200"));
}

TEST_F(GpuSetTest, TellsOnceOfAColleagueComingAndGoing) {
  driver_says("gpu 24000 RTX\ncompute 7 2048\n");
  GpuSet gpus = worker();
  EXPECT_THAT(gpus.hold_free(), ElementsAre("0"));
  driver_says("gpu 24000 RTX\n");
  EXPECT_THAT(gpus.hold_free(), ElementsAre("0")) << "the driver is not asked again at once";
  clock.advance(1s);
  EXPECT_THAT(gpus.hold_free(), IsEmpty());
  EXPECT_THAT(notices(gpus), ElementsAre(HasSubstr("gpu-busy: GPU 0 is passed over"),
                                         "gpu-free: GPU 0 is available again"));
}

TEST_F(GpuSetTest, OurOwnTasksMemoryIsNoColleague) {
  GpuSet gpus = worker(Ids{"0"});
  ASSERT_THAT(gpus.hold_free(), IsEmpty());
  gpus.keep_only({"0"});
  driver_says("gpu 24000 RTX\ncompute 7 9000\n");
  clock.advance(1s);
  {
    const File task = start_task(gpus, "0");
    EXPECT_THAT(gpus.hold_free(), IsEmpty());
    gpus.keep_only({"0"});
  }
  EXPECT_THAT(gpus.hold_free(), ElementsAre("0")) << "memory that outlasts our task is not ours";
}

TEST_F(GpuSetTest, ADeviceHasOneOwnerUnderAnyName) {
  GpuSet first = worker();
  GpuSet second = worker(Ids{"GPU-0bad", "GPU-1bad"});
  ASSERT_THAT(first.hold_free(), IsEmpty());
  first.keep_only({"1"});
  EXPECT_THAT(second.hold_free(), ElementsAre("GPU-1bad"));
  EXPECT_THAT(first.hold_free(), ElementsAre("0"));
}

TEST_F(GpuSetTest, ADeviceStaysTakenWhileADeadWorkersTaskLives) {
  File task;
  {
    GpuSet dead = worker();
    ASSERT_THAT(dead.hold_free(), IsEmpty());
    task = start_task(dead, "0");
  }
  GpuSet next = worker();
  EXPECT_THAT(next.hold_free(), ElementsAre("0"));
  EXPECT_THAT(next.hold_free(), ElementsAre("0"));
  task = File();
  EXPECT_THAT(next.hold_free(), IsEmpty());
}

TEST_F(GpuSetTest, AnotherWorkersHoldIsNewsOnlyIfItLasts) {
  GpuSet first = worker(Ids{"0"});
  GpuSet second = worker(Ids{"0"});
  ASSERT_THAT(first.hold_free(), IsEmpty());
  EXPECT_THAT(second.hold_free(), ElementsAre("0"));
  EXPECT_THAT(notices(second), IsEmpty());
  clock.advance(1min);
  second.hold_free();
  EXPECT_THAT(notices(second), ElementsAre("gpu-locked: GPU 0 is held by another worker"));
}

TEST_F(GpuSetTest, AWorkerThatWaitsForMoreLocksNothingAndLosesItsPlaceIfItFreezes) {
  GpuSet sweep = worker();
  GpuSet large = worker();
  ASSERT_THAT(sweep.hold_free(), IsEmpty());
  sweep.keep_only({"0"});
  clock.advance(2s);
  sweep.keep_only({"0"});
  large.wait_for(2, {"0", "1"});
  large.keep_only({});

  EXPECT_THAT(large.hold_free(), ElementsAre("0", "1"));  // It freezes in this exchange.
  EXPECT_THAT(large.holders(), ElementsAre(testing::Pair("0", "held by another of your workers"),
                                           testing::Pair("1", "kept for your next task")));
  EXPECT_THAT(sweep.hold_free(), ElementsAre("0", "1")) << "no further share joins its own task";
  clock.advance(6s);
  EXPECT_THAT(sweep.hold_free(), IsEmpty());
}

TEST_F(GpuSetTest, AFrozenWorkersDeviceIsNotExpectedToComeRound) {
  GpuSet frozen = worker(Ids{"0"});
  GpuSet other = worker();
  ASSERT_THAT(frozen.hold_free(), IsEmpty());
  frozen.keep_only({"0"});
  clock.advance(6s);
  EXPECT_THAT(other.hold_free(), ElementsAre("0"));
  EXPECT_THAT(other.holders(), IsEmpty());
}

TEST(GpuActivity, AFullyBusyDeviceWithNoTrafficSpinsOnlyIfItCanWaitForAnother) {
  const GpuLoad spins{.utilisation = 100};
  const GpuLoad trains{.utilisation = 100, .memory_traffic = 40};
  EXPECT_EQ(activity_of({spins, spins}, true), GpuActivity::spinning);
  EXPECT_EQ(activity_of({spins}, false), GpuActivity::working);
  EXPECT_EQ(activity_of({spins, trains}, true), GpuActivity::working);
  EXPECT_EQ(activity_of({{.utilisation = 30}}, true), GpuActivity::working);
  EXPECT_EQ(activity_of({spins, {.utilisation = 2}}, true), GpuActivity::idle);
  EXPECT_EQ(activity_of({GpuLoad()}, true), GpuActivity::idle);
}

TEST_F(GpuSetTest, OtherUsersCanUseTheLocksWhateverOurUmask) {
  const mode_t before = ::umask(077);
  GpuSet gpus = worker();
  gpus.hold_free();
  ::umask(before);
  EXPECT_EQ(fs::status(folder / "locks").permissions(), fs::perms(01777));
  EXPECT_EQ(fs::status(gpus.use_lock("0")).permissions(), fs::perms(0444));
}

TEST_F(GpuSetTest, ALinkInPlaceOfALockIsReportedAndNotFollowed) {
  GpuSet gpus = worker();
  fs::create_directories(folder / "locks");
  fs::create_symlink(folder / "elsewhere", gpus.use_lock("0"));
  EXPECT_THAT(gpus.hold_free(), ElementsAre("0"));
  EXPECT_FALSE(fs::exists(folder / "elsewhere"));
  EXPECT_THAT(notices(gpus), ElementsAre(HasSubstr("JQ_LOCK_DIR")));
}

TEST_F(GpuSetTest, PausesADeviceOnWhichTasksKeepFailing) {
  GpuSet gpus = worker();
  fail_quickly(gpus, {"0"}, 4);
  EXPECT_THAT(gpus.hold_free(), IsEmpty());
  fail_quickly(gpus, {"0"}, 1);
  EXPECT_THAT(gpus.hold_free(), ElementsAre("0"));
  EXPECT_THAT(notices(gpus), ElementsAre(HasSubstr("gpu-paused: GPU 0 is paused")));
  clock.advance(5min);
  EXPECT_THAT(gpus.hold_free(), IsEmpty());
}

TEST_F(GpuSetTest, OnlyQuickFailuresInARowOnOneDeviceCount) {
  GpuSet gpus = worker();
  fail_quickly(gpus, {"0"}, 4);
  gpus.record_run({"0"}, Outcome::succeeded, 1s);
  fail_quickly(gpus, {"0"}, 4);
  gpus.record_run({"0"}, Outcome::failed, 10min);
  fail_quickly(gpus, {"0"}, 4);
  gpus.record_run({"0"}, Outcome::cancelled, 1s);
  fail_quickly(gpus, {"0", "1"}, 1);
  EXPECT_THAT(gpus.hold_free(), IsEmpty());
}

TEST_F(GpuSetTest, ASweepThatFailsEverywhereLiftsThePauses) {
  GpuSet gpus = worker();
  fail_quickly(gpus, {"0"}, 5);
  fail_quickly(gpus, {"1"}, 5);
  EXPECT_THAT(gpus.hold_free(), IsEmpty());
  fail_quickly(gpus, {"0"}, 5);
  EXPECT_THAT(gpus.hold_free(), IsEmpty());

  gpus.record_run({"1"}, Outcome::succeeded, 1s);
  fail_quickly(gpus, {"0"}, 5);
  EXPECT_THAT(gpus.hold_free(), ElementsAre("0"));
}

TEST_F(GpuSetTest, TheLastDeviceThatAColleagueLeavesUsIsNotPaused) {
  driver_says("gpu 24000 RTX\ngpu 24000 RTX\ncompute 7 9000\n");
  GpuSet gpus = worker();
  ASSERT_THAT(gpus.hold_free(), ElementsAre("1"));
  fail_quickly(gpus, {"0"}, 5);
  EXPECT_THAT(gpus.hold_free(), ElementsAre("1"));
}

}  // namespace
}  // namespace jobq::workers
