#include "queue/storage/bell.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace jobq::storage {

// Closing a file that was open for writing is an event, and needs no room on the disk.
void ring_bell(const fs::path& bell) noexcept {
  const File rung(::open(bell.c_str(), O_WRONLY | O_CLOEXEC));
}

BellListener::BellListener(const fs::path& bell)
    : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  const File created(::open(bell.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666));
  if (inotify_ && ::inotify_add_watch(inotify_.descriptor(), bell.c_str(), IN_CLOSE_WRITE) < 0) {
    inotify_ = File();
  }
}

void BellListener::wait(Millis limit) const {
  const Millis longest = inotify_ ? std::chrono::hours(1) : deaf_interval;
  pollfd watched{.fd = inotify_.descriptor(), .events = POLLIN};
  if (::poll(&watched, 1, static_cast<int>(std::clamp(limit, Millis(0), longest).count())) > 0) {
    clear();
  }
}

void BellListener::clear() const {
  std::array<char, 4096> events{};
  while (::read(inotify_.descriptor(), events.data(), events.size()) > 0) {
  }
}

}  // namespace jobq::storage
