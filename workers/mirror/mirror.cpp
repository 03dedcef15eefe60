#include "workers/mirror/mirror.hpp"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/quiet_thread.hpp"
#include "workers/mirror/sweep.hpp"

namespace jobq::workers {

using namespace std::chrono_literals;

Mirror::Mirror(storage::Storage storage, std::shared_ptr<Pipe> pipe)
    : storage_(std::move(storage)), transfers_(std::move(pipe)) {
  storage_.create();
  janitor_ = quiet_thread([this] { tidy_when_asked(); });
}

Mirror::~Mirror() {
  closing_.raise();
  untidy_.raise();
  transfers_.pipe().close();
}

void Mirror::remake_if_purged() const noexcept {
  try {
    storage_.create();
  } catch (const std::exception& error) {
    spdlog::debug("cannot make the folder of copies again: {}", error.what());
  }
}

void Mirror::tidy(std::int64_t bytes) noexcept {
  remake_if_purged();
  try {
    sweep(*this, bytes);
  } catch (const std::exception& error) {
    spdlog::debug("cannot tidy the copies of files: {}", error.what());
  }
}

void Mirror::tidy_when_asked() {
  for (Millis rest = 1s; !closing_.await(rest);) {
    const Millis began = system_clock().uptime();
    untidy_.lower();
    tidy();
    // A pass is long on a slow link, and just then a suspended task waits for the next.
    rest = std::clamp<Millis>(20 * (system_clock().uptime() - began), 1s, 5s);
    // Nobody tells this host of a prune.
    static_cast<void>(closing_.await(0ms) || untidy_.await(10min));
  }
}

}  // namespace jobq::workers
