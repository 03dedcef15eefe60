#pragma once

#include <cstdint>
#include <map>

#include "tests/unit/simulation/fake_run.hpp"

namespace jobq::simulation {

/// Speaks as `jq-worker` does, and checks that what it is told to run fits it.
class FakeWorker {
 public:
  FakeWorker(Stage& stage, WorkerId id, const Hello& hello)
      : stage_(stage), id_(id), hello_(hello) {}

  [[nodiscard]] WorkerId id() const { return id_; }

  /// Gives up waiting for any earlier reply.
  Request next_request();
  [[nodiscard]] bool awaits(const Request& request) const;
  /// Of the request that it awaits.
  void accept(const Reply& reply);

  /// Each of its runs may get on.
  void work();

  /// As on SIGTERM.
  void stop();
  [[nodiscard]] bool has_left() const { return has_left_; }

  /// Whatever the queue has not acknowledged.
  [[nodiscard]] const std::map<RunId, FakeRun>& runs() const { return runs_; }

 private:
  void obey(const Reply& reply);
  void check_room() const;

  Stage& stage_;
  WorkerId id_;
  const Hello& hello_;
  std::map<RunId, FakeRun> runs_;
  std::int64_t sequence_ = 0;
  bool is_waiting_ = false;
  bool is_stopping_ = false;
  bool is_leaving_ = false;
  bool has_left_ = false;
};

}  // namespace jobq::simulation
