#pragma once

#include <cstdint>
#include <list>
#include <set>

#include "tests/unit/simulation/fake_host.hpp"

namespace jobq::simulation {

/// One life of a queue: a user and four hosts in a storm of faults, then a calm in which all work
/// must end. The store and the workers are the real ones. The seed decides everything.
class Simulation {
 public:
  Simulation(const fs::path& folder, std::uint64_t seed, Tally& tally);

  /// Throws Breach, or whatever the queue should not have thrown.
  void run();

  [[nodiscard]] int steps() const { return steps_; }

 private:
  void take_stormy_step();
  void act_on(FakeHost& host);
  void pass_time(Millis time);
  void take_calm_rounds(int rounds);
  void try_urgent_tasks();
  void calm_down();
  void check();

  Stage stage_;
  store::PoolWatch pool_watch_{stage_.store};
  std::list<FakeHost> hosts_;
  /// Those that are in the middle of a step.
  std::set<const FakeHost*> busy_;
  int steps_ = 0;
};

}  // namespace jobq::simulation
