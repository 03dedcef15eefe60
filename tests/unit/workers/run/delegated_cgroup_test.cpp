#include "workers/delegated_cgroup.hpp"

#include <cstdlib>

#include <gtest/gtest.h>

#include "base/environment.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::workers {
namespace {

TEST(DelegatedCgroup, AUnitsCgroupIsLeftAloneUnlessItsManagerSaysSo) {
  const ScratchFolder folder;
  const fs::path systemctl = folder / "systemctl";
  write_file(systemctl, R"(#!/bin/sh
case "$1 $6" in "--user ours.service" | "--system ours.scope") echo yes ;; *) echo no ;; esac
)");
  fs::permissions(systemctl, fs::perms::owner_all);
  const std::string path = value_of(current_environment(), "PATH");
  ::setenv("PATH", systemctl.parent_path().c_str(), 1);
  const fs::path users = "/sys/fs/cgroup/user.slice/user@1000.service/app.slice";
  const fs::path systems = "/sys/fs/cgroup/system.slice";

  EXPECT_TRUE(is_delegated(users / "ours.service"));
  EXPECT_TRUE(is_delegated(systems / "ours.scope"));
  EXPECT_FALSE(is_delegated(users / "other.service"));
  EXPECT_FALSE(is_delegated(systems / "ours.service"));
  EXPECT_TRUE(is_delegated("/sys/fs/cgroup/made-by-hand"));
  ::setenv("PATH", path.c_str(), 1);
}

}  // namespace
}  // namespace jobq::workers
