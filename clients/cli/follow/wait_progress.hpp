#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "clients/display/sweeps.hpp"
#include "queue/store/read/watch.hpp"

namespace jobq::cli {

/// The line that `jq wait` draws.
class WaitProgress {
 public:
  explicit WaitProgress(std::int64_t tasks) : tasks_(tasks) {}

  /// "[####------] 41%  4 of 10 ended, about 3m05s left (2 running, 4 ready, 1 failed)".
  /// The estimate supposes that work goes on at the pace seen since it was first seen to move.
  std::string describe(const store::Watch::Census& census, Millis uptime);

  /// For a wait on one sweep, which has got as far as `done`, from 0 to 1.
  std::string describe_sweep(const display::Standing& standing, double done, Millis uptime);

 private:
  struct Mark {
    Millis at{0};
    double done = 0;
  };

  std::optional<Millis> time_left(const Mark& now, bool is_running);

  std::int64_t tasks_;
  std::optional<Mark> start_;
  Mark last_move_;
};

}  // namespace jobq::cli
