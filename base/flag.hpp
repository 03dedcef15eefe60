#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.hpp"
#include "base/file.hpp"

namespace jobq {

/// A descriptor that is readable while it is raised: how one thread wakes another from `poll`.
class Flag {
 public:
  Flag() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) {
      throw_errno("make", "an event descriptor");
    }
  }

  [[nodiscard]] int descriptor() const { return event_.descriptor(); }

  void raise() const { ::eventfd_write(descriptor(), 1); }
  void lower() const {
    eventfd_t count = 0;
    ::eventfd_read(descriptor(), &count);
  }

  /// Whether it is raised within `limit`.
  [[nodiscard]] bool await(Millis limit) const {
    pollfd watched{.fd = descriptor(), .events = POLLIN};
    return TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(limit.count()))) > 0;
  }

 private:
  File event_;
};

}  // namespace jobq
