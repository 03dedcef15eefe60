// Preloaded by clocks.py. It changes this process's clocks as the file $CLOCK_SHIFTS says.
// libfaketime cannot move the time since boot without the monotonic clock, as sleep does.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

struct Shifts {
  /// In seconds.
  std::int64_t calendar;
  std::int64_t since_boot;
};

const volatile Shifts* map_shifts() {
  const char* const path = std::getenv("CLOCK_SHIFTS");
  const int file = path == nullptr ? -1 : ::open(path, O_RDONLY | O_CLOEXEC);
  void* const shifts = ::mmap(nullptr, sizeof(Shifts), PROT_READ, MAP_SHARED, file, 0);
  if (shifts == MAP_FAILED) {
    std::abort();
  }
  ::close(file);
  return static_cast<const volatile Shifts*>(shifts);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock, timespec* time) {
  static const volatile Shifts* const shifts = map_shifts();
  if (::syscall(SYS_clock_gettime, clock, time) != 0) {
    return -1;
  }
  if (clock == CLOCK_REALTIME) {
    time->tv_sec += shifts->calendar;
  } else if (clock == CLOCK_BOOTTIME) {
    time->tv_sec += shifts->since_boot;
  }
  return 0;
}
