#pragma once

#include <map>
#include <memory>
#include <optional>

#include "tests/support/worker_rig.hpp"
#include "tests/unit/simulation/bad_line.hpp"
#include "tests/unit/simulation/fake_program.hpp"

namespace jobq::simulation {

/// A host with one real worker at a time, and a bad line to the queue. Each call is one step.
class FakeHost {
 public:
  FakeHost(Stage& stage, protocol::Hello hello, std::optional<MachineId> machine = std::nullopt);

  /// The worker is started, or its threads get on a little. It makes at most one exchange.
  void run_worker();

  /// Each of its tasks may get on.
  void run_programs();

  void deliver_late_request() { line_.deliver_late_request(); }

  /// The line is cut, or the worker is stopped, frozen, purged or killed.
  void suffer();

  /// No request is on its way, and no spool is left to clear up.
  [[nodiscard]] bool is_at_rest() const;

 private:
  void start_worker();
  void start_program(const RunId& id);
  void kill_worker();
  void end_worker();

  Stage& stage_;
  protocol::Hello hello_;
  std::optional<MachineId> machine_;
  fs::path spools_;
  fs::path gpu_locks_;
  BadLine line_{stage_};
  std::unique_ptr<WorkerRig> rig_;
  std::map<RunId, FakeProgram> programs_;
  Millis frozen_until_{0};
  /// While it is open, a process that is no task of this worker's has the first GPU.
  File gpu_in_other_hands_;
};

}  // namespace jobq::simulation
