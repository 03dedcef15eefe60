#pragma once

#include <functional>

#include "tests/support/fake_clock.hpp"
#include "tests/unit/simulation/exchange_referee.hpp"
#include "tests/unit/simulation/workload.hpp"

namespace jobq::simulation {

/// What all who act in one simulation share.
struct Stage {
  Stage(const fs::path& folder, std::uint64_t seed, Tally& tally)
      : dice(seed),
        store(storage::QueuePaths(folder / "queue.db"), {}, clock),
        referee(store, tally) {
    store.database().run_script("PRAGMA synchronous = OFF");  // No power fails here.
  }

  /// Whether to make trouble that comes once in so many `times` in the worst weather.
  bool strikes(int times) { return !is_calm && dice.one_in(times * mildness); }

  /// Whether a trouble that was to end at this uptime is still on.
  [[nodiscard]] bool lasts_until(Millis end) const { return !is_calm && clock.uptime() < end; }

  /// For Referee::attempt.
  int failing_write() { return strikes(25) ? dice.between(1, 12) : 0; }

  Dice dice;
  FakeClock clock;
  store::Store store;
  Referee referee;
  RunReferee runs{store.database(), referee};
  ExchangeReferee exchanges{store, referee, runs};
  Workload workload{dice, store.database()};
  const int mildness = dice.between(1, 4);
  /// The faults have stopped.
  bool is_calm = false;
  /// Programs go on until they are stopped, so only pre-emption makes room.
  bool are_programs_endless = false;

  /// Lets others take steps in the middle of one.
  std::function<void()> meanwhile;
  /// Makes each metric's value unlike any other.
  int last_mark = 0;
};

}  // namespace jobq::simulation
