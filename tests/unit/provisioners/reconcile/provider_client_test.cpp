#include "provisioners/reconcile/provider_client.hpp"

#include "provisioners/make_provisioner.hpp"
#include "provisioners/options/options.hpp"
#include "provisioners/reconcile/pool_driver.hpp"
#include "queue/store/pools/pool_history.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::provisioners {
namespace {

using testing::SizeIs;

/// Drives the real provider `ssh`, which keeps a file for each machine and connects to nothing.
class ProviderClientTest : public QueueTest {
 protected:
  ProviderClientTest() {
    const PoolWords words{"--provider=ssh", "--host=a", "--poll=10s"};
    store::add_pool(store, read_checked_pool("p", words), words);
  }

  Situation look() {
    Situation situation = read_situation(store, store::require_pool(store.database(), "p"));
    client.describe(situation);
    return situation;
  }

  /// Has the client make the call that is due, and take in its answer.
  void call(const Plan& plan = {}) { call(look(), plan); }

  void call(const Situation& situation, const Plan& plan) {
    context.pool = situation.pool;
    client.act(context, situation, plan);
    ASSERT_TRUE(wakeup.wait(1min)) << "no call was made";
    client.collect();
  }

  /// An order for the class of a new task.
  Plan one_order() {
    add({.needs = {.pool = "p"}});
    const store::ReadyClass line = look().demand.lines.at(0);
    return {.orders = {{.class_id = line.class_id, .needs = line.needs}}};
  }

  std::optional<store::ProviderRefusal> refusal_of(const Plan& plan) {
    return store::find_refusal(store.database(), plan.orders.at(0).class_id.value());
  }

  /// One that the provider has, whatever the queue knows.
  void plant(MachineId id) { make_provisioner(context)->create({.id = id}); }

  std::vector<Machine> at_provider() { return make_provisioner(context)->list(); }

  Wakeup wakeup;
  ProviderClient client{store, wakeup};
  ProvisionerContext context{.pool = {.provider = "ssh", .ssh = {.hosts = {"a"}}},
                             .folder = folder / "pool"};
};

TEST_F(ProviderClientTest, ItListsBeforeItCreatesAndAgainAfterwards) {
  const Plan plan = one_order();
  call(plan);
  EXPECT_THAT(at_provider(), IsEmpty());
  EXPECT_TRUE(client.is_settled());

  call(plan);
  EXPECT_THAT(at_provider(), SizeIs(1));
  EXPECT_EQ(look().machines.at(0).reported, Machine::State::running);
  EXPECT_FALSE(client.is_settled());

  call();
  EXPECT_TRUE(client.inventory().is_listed(1));
  EXPECT_TRUE(client.is_settled());
}

TEST_F(ProviderClientTest, AMachineIsGoneOnlyOnceAListingLeavesItOut) {
  call();
  call(one_order());
  call();
  store::Writer writer(store);
  store::set_machine_state(writer, store::read_machines(writer.db, "p").at(0),
                           store::MachineState::destroying, "idle");
  writer.commit();

  call();
  EXPECT_THAT(at_provider(), IsEmpty());
  EXPECT_FALSE(look().machines.at(0).is_gone);

  call();
  EXPECT_TRUE(look().machines.at(0).is_gone);
}

TEST_F(ProviderClientTest, AStrayIsDestroyedBeforeAnythingIsMade) {
  plant(7);
  const Plan plan = one_order();
  call(plan);
  EXPECT_EQ(look().strays, 1);

  call(plan);

  EXPECT_THAT(at_provider(), IsEmpty());
  EXPECT_THAT(look().machines, IsEmpty());
  EXPECT_THAT(texts("SELECT kind AS v FROM events"), testing::Contains("machine-stray"));
}

TEST_F(ProviderClientTest, AnOrderWithNoOfferIsWithdrawnAndRestsForAWhile) {
  const Plan plan = one_order();
  call();
  call(plan);
  call();

  call(plan);

  EXPECT_THAT(look().machines, SizeIs(1));
  EXPECT_EQ(refusal_of(plan), store::ProviderRefusal{.detail = "all the pool's hosts are in use"});
  EXPECT_THAT(look().resting, SizeIs(1));
  clock.advance(1s);
  EXPECT_THAT(look().resting, IsEmpty());
}

TEST_F(ProviderClientTest, AListingThatFailsIsATroubleUntilOneSucceeds) {
  fs::create_directories(context.folder);
  write_file(context.folder / "ssh", "not a folder");
  call();
  EXPECT_THAT(client.trouble(), HasSubstr("Not a directory"));
  EXPECT_FALSE(client.has_failed_for(30s));

  clock.advance(30s);
  call();
  EXPECT_TRUE(client.has_failed_for(30s));

  fs::remove(context.folder / "ssh");
  clock.advance(2s);
  call();
  EXPECT_EQ(client.trouble(), "");
  EXPECT_TRUE(client.is_settled());
}

TEST_F(ProviderClientTest, NothingIsRentedThatTheBudgetCannotPayFor) {
  const Plan plan = one_order();
  Situation spent = look();
  spent.pool.is_rented = true;
  spent.pool.rental.budget = spent.cost = 10;
  call(spent, plan);  // The listing.
  call(spent, plan);  // The quote.

  client.act(context, spent, plan);

  EXPECT_THAT(look().machines, IsEmpty());
  EXPECT_THAT(look().refused, SizeIs(1));
  EXPECT_TRUE(refusal_of(plan).value().lasting);
  EXPECT_THAT(refusal_of(plan).value().detail, HasSubstr("--budget DOLLARS"));
}

}  // namespace
}  // namespace jobq::provisioners
