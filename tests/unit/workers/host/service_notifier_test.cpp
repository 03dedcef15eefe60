#include "workers/host/service_notifier.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "base/file.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

class ServiceNotifierTest : public testing::Test {
 protected:
  void SetUp() override {
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(&address.sun_path[1], name.size());
    ASSERT_EQ(::bind(manager.descriptor(), reinterpret_cast<sockaddr*>(&address),
                     offsetof(sockaddr_un, sun_path) + 1 + name.size()),
              0);
  }

  std::string receive() const {
    std::string message(200, '\0');
    const ssize_t size = ::recv(manager.descriptor(), message.data(), message.size(), MSG_DONTWAIT);
    return size < 0 ? "nothing" : message.substr(0, size);
  }

  std::string name = random_name();
  File manager{::socket(AF_UNIX, SOCK_DGRAM, 0)};
  Environment environment{{"NOTIFY_SOCKET", "@" + name}, {"WATCHDOG_USEC", "60000000"}};
};

TEST_F(ServiceNotifierTest, SpeaksTheNotifyProtocol) {
  const ServiceNotifier notifier(environment);
  notifier.ready();
  notifier.status("2 running\nMAINPID=1");
  notifier.alive();
  notifier.stopping(40s);
  EXPECT_EQ(receive(), "READY=1");
  EXPECT_EQ(receive(), "STATUS=2 running");
  EXPECT_EQ(receive(), "WATCHDOG=1");
  EXPECT_EQ(receive(), "STOPPING=1\nEXTEND_TIMEOUT_USEC=40000000");
}

TEST_F(ServiceNotifierTest, FeedsOnlyItsOwnWatchdog) {
  environment["WATCHDOG_PID"] = std::to_string(::getpid());
  EXPECT_EQ(ServiceNotifier(environment).watchdog_interval(), 30s);
  environment["WATCHDOG_PID"] = std::to_string(::getppid());
  EXPECT_EQ(ServiceNotifier(environment).watchdog_interval(), std::nullopt);
}

TEST_F(ServiceNotifierTest, AManagerThatDoesNotReadBlocksNothing) {
  const ServiceNotifier notifier(environment);
  for (int beat = 0; beat < 2000; ++beat) {
    notifier.alive();
  }
  EXPECT_EQ(receive(), "WATCHDOG=1");
}

}  // namespace
}  // namespace jobq::workers
