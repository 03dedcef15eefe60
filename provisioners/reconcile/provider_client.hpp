#pragma once

#include <map>
#include <optional>
#include <string>

#include "provisioners/reconcile/async_call.hpp"
#include "provisioners/reconcile/data_room.hpp"
#include "provisioners/reconcile/inventory.hpp"
#include "provisioners/reconcile/plan.hpp"

namespace jobq::provisioners {

/// The provider's side of one pool: it lists, destroys, resumes and creates, each when it is due.
class ProviderClient {
 public:
  ProviderClient(store::Store& store, Wakeup wakeup)
      : store_(store), inventory_(store.clock().now()), async_(std::move(wakeup)) {}

  /// Takes in the answer to the last call, if it has come.
  void collect() { async_.finish(); }
  /// Makes the most urgent call, unless one is under way.
  void act(const ProvisionerContext& context, const Situation& situation, const Plan& plan);

  /// Forgets every failure, and lists again before it trusts what it knows.
  void start_afresh();

  /// Fills in what the provider has said.
  void describe(Situation& situation) const;
  [[nodiscard]] const Inventory& inventory() const { return inventory_; }

  /// The last listing succeeded, nothing has been asked since, and it showed no stray.
  [[nodiscard]] bool is_settled() const;
  /// Why listing fails, or else destroying a stray or keeping the minimum; empty if all is well.
  [[nodiscard]] std::string trouble() const;
  /// Why it could not be destroyed or resumed.
  [[nodiscard]] std::string trouble_with(MachineId id, const std::string& instance) const;
  /// Listing has failed for that long, or is refused.
  [[nodiscard]] bool has_failed_for(Millis limit) const;

 private:
  /// Something that is tried until it works.
  struct Retry {
    Instant due;
    Millis pause{0};
    Instant failing_since;
    /// Of the last try.
    Answer::Failure failure = Answer::Failure::none;
    std::string message;
  };

  struct Quote {
    Needs needs;
    DataRoom room;
    double price_per_hour = 0;
    Instant expires;
  };

  [[nodiscard]] Instant now() const { return store_.clock().now(); }
  void note_answer(Retry& retry, const Answer& answer, Millis longest) const;
  void list_soon();

  void list();
  bool act_on_a_machine(const Situation& situation);
  bool call_if_due(const Machine& machine, void (Provisioner::*call)(const Machine&));
  void pursue(const Situation& situation, const store::MachinePurpose& purpose);
  void create(const store::MachinePurpose& purpose, Order order, double price);
  void after_order(const store::MachinePurpose& purpose, const Answer& answer,
                   bool is_lasting = false);

  store::Store& store_;
  ProvisionerContext context_;
  Inventory inventory_;

  Retry listing_;
  /// It grows to the pool's poll while nothing happens.
  Millis listing_interval_{0};
  /// Whether the last listing shows the outcome of every create, and of every call at all.
  bool may_create_ = false;
  bool is_current_ = false;
  /// By class.
  std::map<std::int64_t, Retry> orders_;
  /// By machine and instance, as a stray may share either with another.
  std::map<std::pair<MachineId, std::string>, Retry> calls_;
  std::optional<Quote> quote_;

  AsyncCall async_;
};

/// What to ask the provider for. Its id and lifetime are left unset.
Order order_for(store::Database& db, const Situation& situation,
                const store::MachinePurpose& purpose);

}  // namespace jobq::provisioners
