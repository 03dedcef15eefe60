#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "descriptions.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/training/params.hpp"
#include "jobs/training/plan.hpp"
#include "tests/support/refusal.hpp"

namespace jobq::training {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

Params given(std::initializer_list<std::string_view> assignments) {
  Params params(train_description);
  params.set("optimizer", "sgd");
  for (const std::string_view assignment : assignments) {
    params.set_from_text(assignment);
  }
  params.check_exclusive();
  return params;
}

TEST(Params, FillsInDefaultsAndMakesPathsAbsolute) {
  const Params params = given({"model=cnn", "data=a=b.csv"});
  EXPECT_EQ(params.get<int>("batch_size"), 64);
  EXPECT_EQ(params.get<std::string>("model"), "cnn");
  EXPECT_EQ(params.get<std::filesystem::path>("data"), std::filesystem::current_path() / "a=b.csv");
}

TEST(Params, NamesWhatIsWrongWithAValue) {
  const auto refusal_of = [](std::string_view text) {
    return refusal_as<ml::Error>([&] { given({text}); });
  };
  EXPECT_EQ(refusal_of("epochs=1.5"), "parameter 'epochs': expected a whole number, found 1.5");
  EXPECT_EQ(refusal_of("epochs=0"), "parameter 'epochs': expected at least 1, found 0");
  EXPECT_EQ(refusal_of("fraction=2"), "parameter 'fraction': expected at most 1, found 2");
  EXPECT_EQ(refusal_of("lr=nan"), "parameter 'lr': expected a finite number, found nan");
  EXPECT_EQ(refusal_of("amp=2"), "parameter 'amp': expected true or false, found 2");
  EXPECT_THAT(refusal_of("optimizer=lion"), HasSubstr("one of sgd, adam, adamw, adadelta"));
  EXPECT_THAT(refusal_of("epoch=1"), HasSubstr("there is no parameter 'epoch'"));
  EXPECT_THAT(refusal_as<ml::Error>([] { given({"epochs=1", "steps=1"}); }),
              HasSubstr("only one of"));
}

TEST(Plan, CountsTheShortLastBatchOfEachEpoch) {
  const Plan plan(given({"epochs=3", "batch_size=4"}), 10, true);
  EXPECT_EQ(plan.steps_left({}), 9);
  EXPECT_EQ(plan.steps_left({.step = 5, .epoch = 1, .offset = 8}), 4);
  EXPECT_EQ(plan.steps_left({.step = 9, .epoch = 3}), 0);
}

TEST(Plan, PassesOverALoneExampleOnlyForAModelThatCannotTakeIt) {
  EXPECT_EQ(Plan(given({"batch_size=4"}), 9, true).epoch_size(), 9);
  EXPECT_EQ(Plan(given({"batch_size=4"}), 9, false).epoch_size(), 8);
  EXPECT_EQ(Plan(given({"batch_size=4"}), 10, false).epoch_size(), 10);
}

TEST(Plan, LeavesNoLoneExampleAfterResumingWithAnotherBatchSize) {
  const Plan plan(given({"batch_size=4"}), 12, false);
  EXPECT_EQ(plan.examples_left(3), 8);
  EXPECT_EQ(plan.steps_left({.step = 1, .offset = 3}), 2);
}

TEST(Plan, DealsABatchOutToTheRanksInTurn) {
  const Plan plan(given({"batch_size=2", "shuffle=false"}), 8, true, 3);
  const std::vector<std::int64_t> order = plan.order(0);
  EXPECT_THAT(plan.share(plan.batch(order, 0), 1), ElementsAre(1, 4));
  EXPECT_THAT(plan.share(plan.batch(order, 6), 1), ElementsAre(7));
  EXPECT_THAT(plan.share(plan.batch(order, 6), 2), IsEmpty());
}

TEST(Plan, GivesNoRankALoneExampleThatTheModelCannotTake) {
  const Plan plan(given({"batch_size=2", "shuffle=false"}), 5, false, 3);
  const std::vector<std::int64_t> order = plan.order(0);
  EXPECT_THAT(plan.share(plan.batch(order, 0), 0), ElementsAre(0, 2, 4));
  EXPECT_THAT(plan.share(plan.batch(order, 0), 1), ElementsAre(1, 3));
  EXPECT_THAT(plan.share(plan.batch(order, 0), 2), IsEmpty());
}

TEST(Plan, EachEpochTakesTheSameFractionInANewOrder) {
  const Plan plan(given({"fraction=0.25"}), 100, true);
  EXPECT_EQ(plan.order(0).size(), 25);
  EXPECT_NE(plan.order(1), plan.order(0));
  EXPECT_THAT(plan.order(1), UnorderedElementsAreArray(plan.order(0)));
}

}  // namespace
}  // namespace jobq::training
