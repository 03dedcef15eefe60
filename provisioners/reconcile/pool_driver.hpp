#pragma once

#include <map>
#include <optional>

#include "provisioners/reconcile/links.hpp"
#include "provisioners/reconcile/provider_client.hpp"

namespace jobq::provisioners {

/// What the queue alone knows of a pool.
Situation read_situation(store::Store& store, const store::PoolRecord& pool);

/// Carries out the plans for one pool. Whoever has one must hold the pool's lock.
class PoolDriver {
 public:
  PoolDriver(store::Store& store, Environment environment, Wakeup wakeup);

  /// Looks, decides and acts, without waiting for any provider or machine.
  void step(const store::PoolRecord& pool, Instant watching_since, bool is_finishing);

  /// Whether a task of the pool is running, or will be without anyone's help.
  [[nodiscard]] bool has_prospects(const store::PoolRecord& pool, Instant watching_since);
  /// After a step: the provider has confirmed that nothing is left.
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  /// After a step: what is left has been out of reach for a while, or is kept for its files.
  [[nodiscard]] bool is_stuck() const { return is_stuck_; }
  [[nodiscard]] bool expects_news() const { return links_.is_any_retiring(); }
  /// After a step: a machine that would bill for ever is left, and there is hope of destroying it.
  [[nodiscard]] bool has_machine_to_end() const;

  /// From now on it makes no machine, and ends those that cannot end themselves.
  void prepare_to_stop() { is_stopping_ = true; }

  /// Forgets when things are due, after the clock has jumped.
  void start_afresh() { provider_.start_afresh(); }

 private:
  Situation look(const store::PoolRecord& pool, Instant watching_since);
  bool record_news(const Situation& situation);
  void record_troubles(const store::PoolRecord& pool, const Situation& situation);
  bool apply(const Situation& situation, const Plan& plan);
  void remember(const Situation& situation, const Plan& plan);

  store::Store& store_;
  Environment environment_;
  ProviderClient provider_;
  Links links_;
  std::optional<store::PoolRecord> last_seen_;
  std::map<MachineId, Instant> wanted_since_;
  bool is_empty_ = false;
  bool is_stuck_ = false;
  bool is_stopping_ = false;
};

}  // namespace jobq::provisioners
