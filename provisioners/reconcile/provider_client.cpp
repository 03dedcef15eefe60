#include "provisioners/reconcile/provider_client.hpp"

#include <algorithm>
#include <format>

#include "provisioners/reconcile/budget.hpp"
#include "queue/model/pool_fit.hpp"
#include "queue/store/pools/pool_history.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;
using Failure = Answer::Failure;

// In polls.
constexpr int longest_lag = 3;
constexpr int longest_pause = 6;
constexpr int pause_without_machines = 30;

/// How long a listing may take to show a new machine.
Millis lag_of(const PoolSpec& pool) {
  const bool is_own_record = has_standing_hosts(pool) || is_local(pool);
  return is_own_record ? 0ms : longest_lag * pool.scaling.poll;
}

}  // namespace

void ProviderClient::act(const ProvisionerContext& context, const Situation& situation,
                         const Plan& plan) {
  if (async_.is_busy()) {
    return;
  }
  context_ = context;
  if (act_on_a_machine(situation)) {
    return;
  }
  if (now() >= listing_.due) {
    list();
  } else if (may_create_ && inventory_.strays().empty() && !plan.orders.empty()) {
    pursue(situation, plan.orders.front());
  }
}

void ProviderClient::start_afresh() {
  orders_.clear();
  calls_.clear();
  quote_.reset();
  listing_ = {};
  is_current_ = false;
}

void ProviderClient::describe(Situation& situation) const {
  situation.strays = static_cast<int>(inventory_.strays().size());
  for (MachineFacts& facts : situation.machines) {
    facts.is_gone = inventory_.is_gone(facts.record.id);
    if (const Machine* machine = inventory_.find(facts.record.id)) {
      facts.reported = machine->state;
      facts.detail = machine->detail;
    }
  }
  for (const auto& [class_id, retry] : orders_) {
    if (situation.now < retry.due) {
      (retry.failure == Failure::refusal ? situation.refused : situation.resting).insert(class_id);
    }
  }
}

bool ProviderClient::is_settled() const {
  return is_current_ && !async_.is_busy() && inventory_.strays().empty();
}

std::string ProviderClient::trouble() const {
  if (listing_.failure != Failure::none) {
    return listing_.message;
  }
  for (const Machine& stray : inventory_.strays()) {
    if (const std::string why = trouble_with(stray.id, stray.instance); !why.empty()) {
      return std::format("cannot destroy the stray {}: {}", stray.instance, why);
    }
  }
  return orders_.contains(no_class) ? orders_.at(no_class).message : "";
}

std::string ProviderClient::trouble_with(MachineId id, const std::string& instance) const {
  const auto call = calls_.find({id, instance});
  return call == calls_.end() ? "" : call->second.message;
}

bool ProviderClient::has_failed_for(Millis limit) const {
  return listing_.failure == Failure::refusal ||
         (listing_.failure != Failure::none && now() - listing_.failing_since >= limit);
}

void ProviderClient::note_answer(Retry& retry, const Answer& answer, Millis longest) const {
  const Millis poll = context_.pool.scaling.poll;
  if (answer.failure == Failure::none) {
    retry = {.due = now() + poll};
    return;
  }
  const Millis pause = std::min(std::max(2 * retry.pause, poll / 10), longest);
  retry = {.due = now() + pause,
           .pause = pause,
           .failing_since = retry.failure == Failure::none ? now() : retry.failing_since,
           .failure = answer.failure,
           .message = answer.message};
}

void ProviderClient::list_soon() {
  is_current_ = false;
  listing_interval_ = lag_of(context_.pool) == 0ms ? 0ms : context_.pool.scaling.poll / 40;
  if (listing_.failure == Failure::none) {
    listing_.due = std::min(listing_.due, now() + listing_interval_);
  }
}

void ProviderClient::list() {
  const auto call = [](Provisioner& provider) {
    return Answer{.machines = provider.list(), .volume_price = provider.volume_price()};
  };
  async_.start(context_, call, [this, started = now()](const Answer& answer) {
    const PoolSpec& pool = context_.pool;
    const std::vector<store::MachineRecord> known =
        store::read_machines(store_.database(), pool.name);
    note_answer(listing_, answer, longest_pause * pool.scaling.poll);
    may_create_ = is_current_ = answer.failure == Failure::none;
    if (!is_current_) {
      return;
    }
    if (answer.volume_price) {
      store::record_volume_price(store_, pool.name, *answer.volume_price);
    }
    inventory_.after_listing(answer.machines, known, started, lag_of(pool));
    std::erase_if(calls_, [&](const auto& entry) {
      return std::ranges::count(answer.machines, entry.first.first, &Machine::id) == 0 &&
             now() >= entry.second.due;
    });
    const bool is_empty = known.empty() && answer.machines.empty();
    const Millis poll = pool.scaling.poll;
    listing_interval_ = std::clamp(2 * listing_interval_, std::max(poll / 40, 1ms),
                                   is_empty ? pause_without_machines * poll : poll);
    // One that has gone missing is looked for again without delay.
    const bool is_in_doubt = std::ranges::any_of(known, [&](const store::MachineRecord& machine) {
      return machine.particulars.was_listed && !inventory_.is_listed(machine.id);
    });
    listing_.due = now() + (is_in_doubt ? poll / 10 : listing_interval_);
  });
}

bool ProviderClient::act_on_a_machine(const Situation& situation) {
  for (const MachineFacts& facts : situation.machines) {
    const Machine* machine = inventory_.find(facts.record.id);
    if (!machine || facts.is_gone) {
      continue;
    }
    if (facts.record.state == store::MachineState::destroying &&
        call_if_due(*machine, &Provisioner::destroy)) {
      return true;
    }
    if (facts.record.state == store::MachineState::resuming &&
        machine->state == Machine::State::stopped && call_if_due(*machine, &Provisioner::resume)) {
      return true;
    }
  }
  return std::ranges::any_of(inventory_.strays(), [&](const Machine& stray) {
    if (!calls_.contains({stray.id, stray.instance})) {
      store::note_stray(store_, context_.pool.name, stray.instance);
    }
    return call_if_due(stray, &Provisioner::destroy);
  });
}

bool ProviderClient::call_if_due(const Machine& machine,
                                 void (Provisioner::*call)(const Machine&)) {
  const std::pair key(machine.id, machine.instance);
  // Calls that fail slowly must not crowd out the listing, which may show them to be needless.
  if (calls_.contains(key) && (now() < calls_.at(key).due || now() >= listing_.due)) {
    return false;
  }
  async_.start(
      context_,
      [machine, call](Provisioner& provider) {
        (provider.*call)(machine);
        return Answer();
      },
      [this, key](const Answer& answer) {
        note_answer(calls_[key], answer, context_.pool.scaling.poll);
        list_soon();
      });
  return true;
}

void ProviderClient::pursue(const Situation& situation, const store::MachinePurpose& purpose) {
  Order order = order_for(store_.database(), situation, purpose);
  if (!context_.pool.is_rented) {
    create(purpose, order, 0);
    return;
  }
  const DataRoom room(store_, situation, purpose);
  if (!quote_ || quote_->needs != order.needs || quote_->room != room || now() >= quote_->expires) {
    const auto call = [order, room](Provisioner& provider) {
      room.require();
      return Answer{.offer = provider.quote(order)};
    };
    async_.start(context_, call, [this, purpose, room, needs = order.needs](const Answer& answer) {
      if (answer.failure != Failure::none) {
        after_order(purpose, answer);
        return;
      }
      quote_ = {
          .needs = needs,
          .room = room,
          .price_per_hour = answer.offer.price_per_hour,
          .expires = now() + std::max<Millis>(longest_pause * context_.pool.scaling.poll, 10s)};
    });
    return;
  }
  const double price = quote_->price_per_hour;
  if (can_afford(situation, price)) {
    order.lifetime = affordable_lifetime(situation, price);
    create(purpose, order, price);
    return;
  }
  // It may be different once the other machines have gone.
  const bool is_lasting = situation.machines.empty();
  after_order(purpose,
              {.failure = is_lasting ? Failure::refusal : Failure::no_offer,
               .message = std::format("what is left of its budget is too little for {} machine at "
                                      "{} an hour; raise it with 'jq pool set {} --budget DOLLARS'",
                                      is_lasting ? "a" : "another", format_dollars(price),
                                      context_.pool.name)},
              is_lasting);
}

void ProviderClient::create(const store::MachinePurpose& purpose, Order order, double price) {
  order.id = store::request_machine(store_, context_.pool, purpose, price);
  const auto call = [order](Provisioner& provider) {
    return Answer{.machines = {provider.create(order)}};
  };
  async_.start(context_, call, [this, purpose, id = order.id](const Answer& answer) {
    list_soon();
    if (answer.failure == Failure::none) {
      inventory_.after_create(id, answer.machines.front(), now());
    } else if (answer.failure == Failure::error) {
      inventory_.after_create(id, std::nullopt, now());
      may_create_ = false;
    } else {
      store::Writer writer(store_);
      store::withdraw_request(writer, id);
      writer.commit();
    }
    after_order(purpose, answer);
  });
}

void ProviderClient::after_order(const store::MachinePurpose& purpose, const Answer& answer,
                                 bool is_lasting) {
  const std::int64_t class_id = purpose.class_id.value_or(no_class);
  std::optional<store::ProviderRefusal> refusal;
  if (answer.failure == Failure::none) {
    orders_.erase(class_id);
  } else {
    note_answer(orders_[class_id], answer, longest_pause * context_.pool.scaling.poll);
    quote_.reset();
    refusal = {.detail = answer.message, .lasting = is_lasting};
  }
  if (purpose.class_id && store::find_refusal(store_.database(), class_id) != refusal) {
    store::Writer writer(store_);
    store::set_refusal(writer, context_.pool.name, class_id, refusal);
    writer.commit();
  }
}

Order order_for(store::Database& db, const Situation& situation,
                const store::MachinePurpose& purpose) {
  // One of the user's own hosts may soon be back.
  const Instant since = has_standing_hosts(situation.pool) ? situation.now - 1min : Instant();
  Order order{.needs = needs_of_ranks(purpose.needs, purpose.ranks),
              .avoid = store::hosts_to_avoid(db, situation.pool.name, purpose.class_id, since)};
  for (const MachineFacts& machine : situation.machines) {
    if (!machine.record.particulars.host.empty()) {
      order.avoid.push_back(machine.record.particulars.host);
    }
  }
  return order;
}

}  // namespace jobq::provisioners
