#include "base/subprocess.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/capture.hpp"
#include "base/errors.hpp"
#include "base/memory_file.hpp"
#include "base/processes.hpp"
#include "base/quiet_thread.hpp"
#include "base/socket_pair.hpp"
#include "tests/support/refusal.hpp"

namespace jobq {
namespace {

using namespace std::chrono_literals;
using enum Subprocess::Isolation;
using testing::HasSubstr;
using Words = std::vector<std::string>;

const Words sleeper{"sleep", "600"};

std::string output_of(const Words& command, Subprocess::Options options) {
  const File output = memory_file();
  options.descriptors = {-1, output.descriptor()};
  EXPECT_EQ(Subprocess(command, options).wait().status, 0);
  return output.read_at(0, 4096);
}

TEST(Subprocess, EndsAsAShellWouldSay) {
  EXPECT_EQ(Subprocess(Words{"sh", "-c", "exit 3"}, {}).wait().status, 3);
  EXPECT_EQ(Subprocess([] { return 4; }, {}).wait().status, 4);

  const Subprocess child(sleeper, {});
  EXPECT_FALSE(child.wait(1ms));
  child.signal(SIGKILL);
  EXPECT_EQ(child.wait().status, 137);
  EXPECT_EQ(child.wait(0ms).value().signal, SIGKILL);
}

TEST(Subprocess, SaysWhyAProgramCannotRun) {
  EXPECT_EQ(refusal_as<UserError>([] { Subprocess(Words{"no-such-program"}, {}).release(); }),
            "cannot run 'no-such-program': it is not on PATH; install it");
  EXPECT_EQ(refusal_as<UserError>([] { Subprocess(Words{"/dev/null"}, {}).release(); }),
            "cannot run '/dev/null': Permission denied");
}

TEST(Subprocess, SaysThatItHasRunOutOfDescriptors) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  const std::string refusal =
      refusal_as<UserError>([] { Subprocess(Words{"/bin/true"}, {}).release(); });
  ::setrlimit(RLIMIT_NOFILE, &usual);

  EXPECT_EQ(refusal, "cannot run '/bin/true': Too many open files");
}

TEST(Subprocess, LeavesNoZombieOfAProgramThatCannotRun) {
  const std::string before = read_file("/proc/thread-self/children").value();
  for (int turn = 0; turn < 50; ++turn) {
    EXPECT_THROW(Subprocess(Words{"/dev/null"}, {}).release(), UserError);
    ASSERT_EQ(read_file("/proc/thread-self/children"), before);
  }
}

TEST(Subprocess, HasOnlyTheEnvironmentThatItIsGiven) {
  EXPECT_EQ(output_of({"env"}, {.environment = Environment{{"A", "b=c"}}}), "A=b=c\n");
}

TEST(Subprocess, GetsDescriptorsUnderTheirNewNumbers) {
  const File first = memory_file();
  const File second = memory_file();
  const Subprocess child(Words{"sh", "-c", "echo one >&3; echo two >&4"},
                         {.descriptors = {-1, -1, -1, second.descriptor(), first.descriptor()}});

  EXPECT_EQ(child.wait().status, 0);
  EXPECT_EQ(second.read_at(0, 10), "one\n");
  EXPECT_EQ(first.read_at(0, 10), "two\n");
}

TEST(Subprocess, InheritsOtherDescriptorsUnlessToldNotTo) {
  const File inheritable(::fcntl(STDERR_FILENO, F_DUPFD, 77));
  const std::string line = std::format("\n{}\n", inheritable.descriptor());

  EXPECT_THAT(output_of({"ls", "/proc/self/fd"}, {}), HasSubstr(line));
  EXPECT_THAT(output_of({"ls", "/proc/self/fd"}, {.closes_others = true}), Not(HasSubstr(line)));
}

TEST(Subprocess, MayHaveAGroupOrASessionOfItsOwn) {
  const Subprocess plain(sleeper, {.orphan_signal = SIGKILL});
  const Subprocess group(sleeper, {.isolation = own_group, .orphan_signal = SIGKILL});
  const Subprocess session(sleeper, {.isolation = own_session, .orphan_signal = SIGKILL});

  EXPECT_EQ(::getpgid(plain.pid()), ::getpgid(0));
  EXPECT_EQ(::getpgid(group.pid()), group.pid());
  EXPECT_EQ(::getsid(group.pid()), ::getsid(0));
  EXPECT_EQ(::getsid(session.pid()), session.pid());
}

TEST(Subprocess, WhenIsolatedBlocksNoSignalThatItsThreadDoes) {
  quiet_thread([] {
    const Subprocess child(sleeper, {.isolation = own_group, .orphan_signal = SIGKILL});
    EXPECT_THAT(read_process_file(child.pid(), "status"), HasSubstr("SigBlk:\t0000000000000000"));
  }).join();
}

TEST(Subprocess, IsSignalledWhenItsOwnerOrItsThreadEnds) {
  SocketPair sockets;
  std::make_unique<Subprocess>(
      sleeper,
      Subprocess::Options{.descriptors = {sockets.theirs.descriptor()}, .orphan_signal = SIGKILL})
      .reset();
  sockets.theirs = File();
  EXPECT_EQ(sockets.ours.read_rest(), "");

  int pid = 0;
  std::thread([&] { pid = Subprocess(sleeper, {.orphan_signal = SIGKILL}).release(); }).join();
  int status = 0;
  ASSERT_EQ(::waitpid(pid, &status, 0), pid);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
}

TEST(Capture, GivesTheOutputOrWhyThereIsNone) {
  EXPECT_EQ(capture({"cat"}, 1min, "text").output, "text");
  EXPECT_EQ(capture({"sh", "-c", "echo why >&2; false"}, 1min).complaint, "why");
  EXPECT_EQ(capture(sleeper, 1ms).complaint, "sleep gave no answer in 1ms");
  EXPECT_THAT(capture({"no-such-program"}, 1min).complaint, HasSubstr("not on PATH"));
}

}  // namespace
}  // namespace jobq
