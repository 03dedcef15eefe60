#include "workers/host/memory_limit.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include <gtest/gtest.h>

namespace jobq::workers {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

void fill(std::int64_t bytes, int sharing = MAP_PRIVATE) {
  std::memset(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), 1,
              bytes);
}

/// A child that runs `before`, forks loaders that each run `in_loader`, and lasts with them for as
/// long as this object.
class Tree {
 public:
  Tree(void (*before)(), int loaders, void (*in_loader)()) {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    ours_ = File(ends[0]);
    const File theirs(ends[1]);
    child_ = ::fork();
    if (child_ == 0) {
      ours_ = File();
      before();
      for (int loader = 0; loader < loaders; ++loader) {
        if (::fork() == 0) {
          in_loader();
          theirs.write("!");
          break;
        }
      }
      std::ignore = theirs.read_rest();
      while (::wait(nullptr) > 0) {
      }
      ::_exit(0);
    }
    std::string ready(loaders, ' ');
    ::recv(ours_.descriptor(), ready.data(), ready.size(), MSG_WAITALL);
  }
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree() {
    ours_ = File();
    ::waitpid(child_, nullptr, 0);
  }

 private:
  File ours_;
  int child_ = 0;
};

bool exceeds(std::int64_t bytes) {
  return limit_memory(bytes, "", "task")->exceeded();
}

TEST(SampledMemory, AddsUpTheWholeTree) {
  const Tree tree([] {}, 3, [] { fill(20 * mebibyte); });
  EXPECT_TRUE(exceeds(50 * mebibyte));
  EXPECT_FALSE(exceeds(100 * mebibyte));
}

TEST(SampledMemory, CountsPagesThatLoadersShareOnce) {
  const Tree tree([] { fill(40 * mebibyte); }, 4, [] {});
  EXPECT_TRUE(exceeds(30 * mebibyte));
  EXPECT_FALSE(exceeds(70 * mebibyte));
}

TEST(SampledMemory, CountsSharedMemorySegments) {
  const Tree tree([] {}, 1, [] { fill(40 * mebibyte, MAP_SHARED); });
  EXPECT_TRUE(exceeds(30 * mebibyte));
}

TEST(SampledMemory, RemembersAfterTheTaskIsGone) {
  const auto limit = limit_memory(30 * mebibyte, "/no/such/cgroup", "task");
  EXPECT_EQ(limit->join_descriptor(), -1);
  EXPECT_FALSE(limit->exceeded());
  {
    const Tree tree([] {}, 1, [] { fill(40 * mebibyte); });
    EXPECT_TRUE(limit->exceeded());
  }
  EXPECT_TRUE(limit->exceeded());
}

}  // namespace
}  // namespace jobq::workers
