#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"
#include "base/units.hpp"
#include "provisioners/commands/commands.hpp"
#include "provisioners/commands/scratch_folder.hpp"
#include "provisioners/make_provisioner.hpp"
#include "provisioners/reconcile/budget.hpp"
#include "provisioners/reconcile/data_room.hpp"
#include "provisioners/reconcile/pool_driver.hpp"
#include "queue/model/pool_fit.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::provisioners {
namespace {

void say(const store::PoolRecord& pool, const std::string& text) {
  print(printable(std::format("{}: {}", pool.spec.name, text)) + '\n');
}

std::string describe_price(const Offer& offer) {
  const auto part = [](std::string_view lead, double price, std::string_view unit) {
    return price > 0 ? std::format("{} {} {}", lead, format_dollars(price), unit) : "";
  };
  return part(", at", offer.price_per_hour, "an hour") +
         part(" and", offer.price_per_gb, "for each GB that it receives");
}

/// Returns what they would cost an hour.
double show_quotes(store::Store& store, const store::PoolRecord& pool, const Situation& situation,
                   const std::vector<store::MachinePurpose>& orders, Provisioner& provider) {
  double total = 0;
  for (auto first = orders.begin(); first != orders.end();) {
    // Providers ration their searches, so equal orders share one.
    const auto end = std::find_if(first, orders.end(), [&](const store::MachinePurpose& purpose) {
      return purpose.class_id != first->class_id;
    });
    DataRoom(store, situation, *first).require();
    const Offer offer = provider.quote(order_for(store.database(), situation, *first));
    const std::int64_t count = end - first;
    say(pool, std::format("would {} {}{} {}{}", pool.spec.is_rented ? "rent" : "start",
                          counted(count, "machine"), count > 1 ? ", the first being" : ":",
                          offer.description, describe_price(offer)));
    total += offer.price_per_hour * static_cast<double>(count);
    first = end;
  }
  return total;
}

}  // namespace

bool show_dry_run(store::Store& store, const store::PoolRecord& pool,
                  const Environment& environment, bool at_least_one) {
  if (is_dial_in(pool.spec) || pool.state != store::PoolState::active) {
    say(pool, "would make no machine: " + (pool.reason.empty() ? "it has no host" : pool.reason));
    return true;
  }
  const Situation situation = read_situation(store, pool);
  for (const store::ReadyClass& line : situation.demand.lines) {
    if (const auto misfit = explain_misfit(pool.spec, line.needs)) {
      say(pool, std::format("would make nothing for task {}: it {}", line.place.task, *misfit));
    }
  }
  std::vector<store::MachinePurpose> orders = decide(situation).orders;
  if (orders.empty()) {
    say(pool, at_least_one ? "no task waits for it; for one that needs nothing special:"
                           : "would make no machine now");
    if (at_least_one) {
      orders.push_back({.needs = {.pool = pool.spec.name}});
    } else if (!pool.spec.is_rented) {
      return true;
    }
  }

  const ScratchFolder scratch;
  ProvisionerContext context = make_context(store, pool.spec, environment);
  if (!fs::exists(context.folder)) {
    context.folder = scratch.path();
  }
  try {
    const std::unique_ptr<Provisioner> provider = make_provisioner(context);
    const double total = show_quotes(store, pool, situation, orders, *provider);
    provider->check_key();
    if (const std::optional<Millis> lifetime = affordable_lifetime(situation, total)) {
      say(pool, std::format("at {} an hour in all, the budget would last {}", format_dollars(total),
                            format_duration(*lifetime)));
    }
    return true;
  } catch (const std::runtime_error& error) {
    report_error(std::format("pool {}: {}", pool.spec.name, error.what()));
    return false;
  }
}

}  // namespace jobq::provisioners
