#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "provisioners/reconcile/pool_driver.hpp"
#include "queue/store/runs/exchange.hpp"

namespace jobq::provisioners {

/// Keeps the pools' machines in step with their tasks. It holds nothing that a kill would lose.
class Reconciler {
 public:
  struct Settings {
    Environment environment;
    /// Let every machine go once no task is left.
    bool until_idle = false;
    /// Leave the other pools alone.
    std::optional<std::string> only_pool;
  };

  Reconciler(store::Store& store, Settings settings);

  /// One look at each pool that no other process is acting on. Returns what went wrong in it.
  std::vector<std::string> pass();

  /// Until there may be something to do.
  void sleep();

  /// With `until_idle`: no task is left, and no machine that could be destroyed.
  [[nodiscard]] bool is_finished() const { return is_finished_; }

  /// Has the pools make no more machines, and end those that would bill for ever if left alone.
  /// Returns whether that needs more passes.
  bool prepare_to_stop();

 private:
  struct Driven {
    File lock;
    std::unique_ptr<PoolDriver> driver;
  };

  void watch_the_clock();
  std::vector<store::PoolRecord> take_on_pools();
  bool is_work_left(const std::vector<store::PoolRecord>& pools);
  void step(const store::PoolRecord& pool, bool is_finishing);

  store::Store& store_;
  Settings settings_;
  Wakeup wakeup_;
  std::array<storage::BellListener, 2> bells_;
  store::PoolWatch watch_;
  std::map<std::string, Driven> pools_;

  Instant watching_since_;
  Instant last_pass_;
  Millis pass_length_{0};
  Millis longest_sleep_{0};
  bool is_finished_ = false;
};

}  // namespace jobq::provisioners
