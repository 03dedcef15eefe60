#pragma once

#include <chrono>

#include "jobs/workflow/step/volumes.hpp"

namespace jobq::step {

/// A step's sidecars. One that cannot start, or that fails, is told of, and the step goes on.
class Sidecars {
 public:
  /// Waits while another step has a port that they cannot do without. `step` must outlive it.
  /// Throws StepError.
  Sidecars(const Step& step, Volumes& volumes, const fs::path& scratch);

  void start(Children& children);

  /// Call it now and then while the step's program runs.
  void tend(const Children& children);

  void relay_events();

 private:
  struct Running {
    const Sidecar* sidecar = nullptr;
    std::unique_ptr<Sandbox> sandbox;
    Command command;
    fs::path log;
    /// Zero once it has ended.
    pid_t pid = 0;
    /// Those that it has not been seen to listen on.
    std::vector<Port> awaited;
  };

  void reserve_ports();
  static void look_for_ports(Running& running);

  std::vector<Running> running_;
  std::map<int, File> reserved_;
  std::chrono::steady_clock::time_point started_at_;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace jobq::step
