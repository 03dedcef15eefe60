#include "workers/host/machine.hpp"

#include <arpa/inet.h>
#include <sched.h>

#include <thread>

#include <gtest/gtest.h>

#include "tests/support/scratch_folder.hpp"
#include "workers/host/cgroup.hpp"
#include "workers/host/network.hpp"

namespace jobq::workers {
namespace {

TEST(Machine, CountsOnlyTheCpusThatItMayRunOn) {
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cpus(), 1);
  }).join();
}

TEST(Machine, ItsAddressIsItsOwn) {
  sockaddr_in address{.sin_family = AF_INET};
  ASSERT_EQ(::inet_pton(AF_INET, host_address().c_str(), &address.sin_addr), 1);
  const File socket(::socket(AF_INET, SOCK_DGRAM, 0));
  EXPECT_EQ(::bind(socket.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
}

TEST(Cgroups, TheTightestLimitAboveAProcessCounts) {
  const ScratchFolder mount;
  mount.write("slurm/cpu.max", "250000 100000\n");
  mount.write("slurm/memory.max", "8000\n");
  mount.write("slurm/job/cpu.max", "max 100000\n");
  mount.write("slurm/job/memory.max", "4000\n");
  mount.write("slurm/job/step/memory.max", "max\n");
  mount.write("other/memory.max", "1\n");
  const Cgroups cgroups(mount / "", "0::/slurm/job/step\n");
  EXPECT_EQ(cgroups.cpu_quota(), 2.5);
  EXPECT_EQ(cgroups.memory_limit(), 4000);
}

TEST(Cgroups, AVersionOneContainerSeesItsOwnCgroupAtTheTop) {
  const ScratchFolder mount;
  mount.write("cpu/cpu.cfs_quota_us", "200000\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  mount.write("memory/memory.limit_in_bytes", "4000\n");
  const Cgroups cgroups(mount / "",
                        "5:cpuset:/\n4:memory:/docker/abc\n3:cpuacct,cpu:/docker/abc\n0::/\n");
  EXPECT_EQ(cgroups.cpu_quota(), 2);
  EXPECT_EQ(cgroups.memory_limit(), 4000);
  EXPECT_EQ(cgroups.unified_folder(), std::nullopt);
}

TEST(Cgroups, NoQuotaIsNoLimit) {
  const ScratchFolder mount;
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  const Cgroups cgroups(mount / "", "1:cpu:/\n");
  EXPECT_EQ(cgroups.cpu_quota(), std::nullopt);
  EXPECT_EQ(cgroups.memory_limit(), std::nullopt);
}

}  // namespace
}  // namespace jobq::workers
