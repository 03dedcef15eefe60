#include "provisioners/reconcile/reconciler.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "queue/storage/pool_files.hpp"
#include "queue/store/runs/pending_work.hpp"
#include "queue/store/upkeep/automatic_workers.hpp"
#include "queue/store/upkeep/copies.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;

constexpr Millis usual_sleep = 500ms;
constexpr Millis short_sleep = 25ms;
constexpr Millis light_worker_linger = 5s;
/// A longer time between passes means that the host slept, or its clock was set.
constexpr Millis longest_gap = 30s;

}  // namespace

Reconciler::Reconciler(store::Store& store, Settings settings)
    : store_(store),
      settings_(std::move(settings)),
      bells_{storage::BellListener(store.paths().work_bell()),
             storage::BellListener(store.paths().task_bell())},
      watch_(store),
      watching_since_(store.clock().now()),
      last_pass_(watching_since_) {}

std::vector<std::string> Reconciler::pass() {
  std::vector<std::string> errors;
  const auto attempt = [&](const std::string& lead, const auto& action) {
    try {
      action();
    } catch (const std::runtime_error& error) {
      errors.push_back(lead + error.what());
    }
  };
  watch_the_clock();
  longest_sleep_ = usual_sleep;
  std::vector<store::PoolRecord> pools;
  bool is_finishing = false;
  attempt("", [&] {
    pools = take_on_pools();
    if (!settings_.only_pool) {
      watch_.look();
    }
    if (const std::optional<Instant> due = store::wake_delayed_tasks(store_)) {
      longest_sleep_ = std::min(longest_sleep_, *due - last_pass_);
    }
    is_finishing = settings_.until_idle && !is_work_left(pools);
  });
  if (!settings_.only_pool) {
    attempt("", [&] { store::provide_light_worker(store_, light_worker_linger); });
  }
  for (const store::PoolRecord& pool : pools) {
    attempt(std::format("pool {}: ", pool.spec.name), [&] { step(pool, is_finishing); });
  }
  is_finished_ =
      is_finishing && errors.empty() && std::ranges::all_of(pools_, [](const auto& pool) {
        return pool.second.driver->is_empty() || pool.second.driver->is_stuck();
      });
  pass_length_ = store_.clock().now() - last_pass_;
  return errors;
}

bool Reconciler::prepare_to_stop() {
  bool must_stay = false;
  for (const auto& [name, pool] : pools_) {
    pool.driver->prepare_to_stop();
    must_stay = must_stay || pool.driver->has_machine_to_end();
  }
  return must_stay;
}

void Reconciler::sleep() {
  // Busy workers ring the bells all the time. Only a provider's answer cuts this pause short.
  const Millis pause = std::min(std::max(10 * pass_length_, short_sleep), longest_sleep_ / 2);
  if (!wakeup_.wait(pause) && !is_stop_requested()) {
    std::ignore = wakeup_.wait(longest_sleep_ - pause, bells_);
  }
}

void Reconciler::watch_the_clock() {
  const Instant now = store_.clock().now();
  const Millis gap = now - std::exchange(last_pass_, now);
  if (std::chrono::abs(gap) > longest_gap) {
    watching_since_ = now;
    for (const auto& [name, pool] : pools_) {
      pool.driver->start_afresh();
    }
  }
}

std::vector<store::PoolRecord> Reconciler::take_on_pools() {
  std::vector<store::PoolRecord> pools = store::read_pools(store_.database());
  std::erase_if(pools, [&](const store::PoolRecord& pool) {
    return store::is_left_alone(store_.database(), pool.spec.name);
  });
  std::erase_if(pools_, [&](const auto& driven) {
    return std::ranges::none_of(
        pools, [&](const store::PoolRecord& pool) { return pool.spec.name == driven.first; });
  });
  for (const store::PoolRecord& pool : pools) {
    const std::string& name = pool.spec.name;
    if (pools_.contains(name) || settings_.only_pool.value_or(name) != name) {
      continue;
    }
    if (std::optional<File> lock = storage::try_lock_pool(store_.paths(), name)) {
      pools_[name] = {
          .lock = std::move(*lock),
          .driver = std::make_unique<PoolDriver>(store_, settings_.environment, wakeup_)};
    }
  }
  std::erase_if(pools,
                [&](const store::PoolRecord& pool) { return !pools_.contains(pool.spec.name); });
  return pools;
}

bool Reconciler::is_work_left(const std::vector<store::PoolRecord>& pools) {
  const store::Snapshot snapshot(store_.database());
  const auto has_prospects = [&](const store::PoolRecord& pool) {
    return pools_.at(pool.spec.name).driver->has_prospects(pool, watching_since_);
  };
  return std::ranges::any_of(pools, has_prospects) ||
         store::has_work_coming_for_pools(store_.database());
}

void Reconciler::step(const store::PoolRecord& pool, bool is_finishing) {
  const std::string& name = pool.spec.name;
  PoolDriver& driver = *pools_.at(name).driver;
  driver.step(pool, watching_since_, is_finishing);
  if (pool.state == store::PoolState::removing && driver.is_empty()) {
    remove_tree(storage::pool_folder(store_.paths(), name));
    store::delete_pool(store_, name);
    pools_.erase(name);
    return;
  }
  if (const std::optional<Millis> lease = pool.spec.worker.lease) {
    longest_sleep_ = std::min(longest_sleep_, LeaseWatch::heartbeat(*lease));
  }
  longest_sleep_ =
      std::min(longest_sleep_, driver.expects_news() ? 2 * short_sleep : pool.spec.scaling.poll);
}

}  // namespace jobq::provisioners
