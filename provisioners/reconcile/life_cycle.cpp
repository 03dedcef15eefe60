#include "provisioners/reconcile/life_cycle.hpp"

#include <algorithm>
#include <format>

#include "base/units.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;
using enum store::MachineState;

/// For a worker with nothing to deliver.
constexpr Millis time_to_leave = 20s;
/// For a retiring machine that holds work, and for one that is to be started again.
constexpr Millis time_to_come_back = 5min;

class Judge {
 public:
  Judge(const Situation& situation, Funds funds, const MachineFacts& machine)
      : situation_(situation),
        pool_(situation.pool),
        funds_(funds),
        machine_(machine),
        record_(machine.record) {}

  [[nodiscard]] std::optional<Change> verdict() const {
    if (machine_.is_gone) {
      return after_mishap(destroyed, "the provider no longer has it");
    }
    if (record_.state == requested || record_.state == destroying) {
      return std::nullopt;
    }
    if (funds_ == Funds::exhausted) {
      return to(destroying, "its pool has reached its budget");
    }
    if (machine_.reported == Machine::State::broken) {
      return after_mishap(destroying, with_detail("it has failed"));
    }
    if (machine_.reported == Machine::State::stopped ||
        (machine_.reported == Machine::State::queued && record_.worker)) {
      return when_stopped();
    }
    if (record_.state == retiring) {
      return has_retired() ? std::optional(to(destroying, record_.reason)) : std::nullopt;
    }
    if (const std::string why = why_it_must_go(); !why.empty()) {
      return to(retiring, why);
    }
    return record_.is_booting() ? when_booting() : when_working();
  }

 private:
  [[nodiscard]] Change to(store::MachineState state, std::string reason) const {
    return {.machine = record_.id, .to = state, .reason = std::move(reason)};
  }

  [[nodiscard]] Change once_idle(std::string reason) const {
    Change change = to(retiring, std::move(reason));
    change.only_if_idle = true;
    return change;
  }

  [[nodiscard]] Change after_mishap(store::MachineState state, const std::string& reason) const {
    Change change = to(state, record_.is_leaving() ? record_.reason : reason);
    if ((record_.state == queued || record_.state == starting) && !record_.worker) {
      change.fault = store::Fault::boot;
    }
    return change;
  }

  [[nodiscard]] std::string with_detail(const std::string& text) const {
    const std::string& detail = machine_.link && !machine_.link->trouble.empty() &&
                                        machine_.reported == Machine::State::running
                                    ? machine_.link->trouble
                                    : machine_.detail;
    return detail.empty() ? text : text + ": " + detail;
  }

  [[nodiscard]] Millis watched_since(Instant start) const {
    return situation_.now - std::max(start, situation_.watching_since);
  }

  [[nodiscard]] bool is_cut_for(Millis limit) const {
    return machine_.cut_since && watched_since(*machine_.cut_since) >= limit;
  }

  [[nodiscard]] bool is_closing() const {
    return funds_ != Funds::enough || situation_.state == store::PoolState::spent ||
           situation_.state == store::PoolState::removing;
  }

  /// Then whatever it had finished has been delivered.
  [[nodiscard]] bool was_just_heard() const {
    const Millis recently = std::min<Millis>(pool_.scaling.cut_off * 3 / 4, 2min);
    return record_.worker && record_.worker->seen_at >= situation_.watching_since &&
           situation_.now - record_.worker->seen_at < recently;
  }

  [[nodiscard]] std::optional<Change> when_stopped() const {
    if (record_.state == resuming) {
      const Millis limit = std::min(pool_.scaling.boot_timeout, time_to_come_back);
      if (is_closing() || watched_since(record_.state_since) >= limit) {
        return to(destroying, with_detail("it had stopped, and did not start again"));
      }
      return std::nullopt;
    }
    if (machine_.reported == Machine::State::stopped && record_.holds_work() &&
        record_.is_working() && !was_just_heard() && !is_closing()) {
      return to(resuming, "it stopped while out of reach, and may hold results");
    }
    return after_mishap(destroying, with_detail("it was stopped or pre-empted"));
  }

  [[nodiscard]] bool has_retired() const {
    if (machine_.link && machine_.link->is_retired) {
      return true;
    }
    if (has_standing_hosts(pool_)) {
      // Nothing but the link can stop a worker there.
      return !record_.worker && is_cut_for(0s);
    }
    const Millis waited = watched_since(record_.state_since);
    if (!record_.holds_work()) {
      // Destroying a local machine does not stop its worker.
      return is_local(pool_) ? is_cut_for(0s) && waited >= time_to_leave
                             : is_cut_for(0s) || waited >= time_to_leave;
    }
    return is_cut_for(situation_.state == store::PoolState::removing ? time_to_leave
                                                                     : time_to_come_back) ||
           waited >= record_.grace + std::max(pool_.scaling.cut_off, time_to_come_back);
  }

  [[nodiscard]] std::string why_it_must_go() const {
    if (situation_.state == store::PoolState::removing) {
      return "its pool is being removed";
    }
    if (is_closing()) {
      return "its pool has reached its budget";
    }
    if (situation_.is_stopping && needs_watching(pool_, record_)) {
      return "'jq pool run' is stopping, and it has not shown that it can end its own rental";
    }
    if (has_standing_hosts(pool_) &&
        std::ranges::count(pool_.ssh.hosts, record_.particulars.host) == 0) {
      return "its host has left the pool";
    }
    return {};
  }

  [[nodiscard]] std::optional<Change> when_booting() const {
    if (record_.worker &&
        (record_.state != resuming || record_.worker->seen_at > record_.state_since)) {
      return to(running, "");
    }
    if (record_.state != resuming) {
      if (situation_.state == store::PoolState::paused) {
        return once_idle("its pool is paused");
      }
      if (record_.outdated) {
        return once_idle("its pool's options have changed");
      }
      if (record_.purpose.task && !record_.is_awaited) {
        return once_idle(std::format("task {} no longer needs it", *record_.purpose.task));
      }
    }
    if (has_standing_hosts(pool_) || record_.state == queued) {
      return std::nullopt;
    }
    if (machine_.link && machine_.link->is_hopeless) {
      return after_mishap(retiring, machine_.link->trouble);
    }
    if (watched_since(record_.state_since) >= pool_.scaling.boot_timeout) {
      return after_mishap(retiring, with_detail("it did not boot in " +
                                                format_duration(pool_.scaling.boot_timeout)));
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Change> when_working() const {
    // By then it should have stopped itself.
    const Millis longest_cut = pool_.scaling.cut_off + pool_.scaling.boot_timeout;
    if (!has_standing_hosts(pool_) && is_cut_for(longest_cut)) {
      return to(destroying, with_detail("it was out of reach for " + format_duration(longest_cut)));
    }
    if (record_.holds_work()) {
      return std::nullopt;
    }
    if (record_.state == draining) {
      return once_idle(record_.reason);
    }
    if (record_.purpose.task && !record_.is_awaited) {
      return once_idle(std::format("task {} no longer needs it", *record_.purpose.task));
    }
    return std::nullopt;
  }

  const Situation& situation_;
  const PoolSpec& pool_;
  Funds funds_;
  const MachineFacts& machine_;
  const store::MachineRecord& record_;
};

}  // namespace

std::optional<Change> next_in_life(const Situation& situation, Funds funds,
                                   const MachineFacts& machine) {
  std::optional<Change> change = Judge(situation, funds, machine).verdict();
  if (change && change->to == destroying && funds != Funds::exhausted &&
      is_spared(situation, machine.record)) {
    change->to = retiring;
    return machine.record.state == retiring ? std::nullopt : change;
  }
  return change;
}

}  // namespace jobq::provisioners
