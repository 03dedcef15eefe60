#include "jobs/sweep/decision.hpp"

#include <format>

#include <gmock/gmock.h>

#include "jobs/sweep/events.hpp"

namespace jobq::sweep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::UnorderedElementsAre;

/// Sweep 1, whose children are numbered from 2.
class SweepTest : public testing::Test {
 protected:
  void set(const std::string& members) { params_.set_all(parse_json("{" + members + "}").items); }

  void child(const std::string& state, const std::string& members = "") {
    JsonValue entry = parse_json(std::format(
        R"({{"id": {0}, "kind": "child", "state": "{1}", "params": {{"x": {0}}}, "result": null}})",
        inputs_.items.size() + 1, state));
    entry.set_all(parse_json("{" + members + "}").items);
    inputs_.items.push_back(entry);
  }

  void update(std::size_t id, const std::string& members) {
    inputs_.items.at(id - 1).set_all(parse_json("{" + members + "}").items);
  }

  /// As the queue would.
  void apply(const std::vector<Stop>& stops) {
    for (const Stop& stop : stops) {
      update(static_cast<std::size_t>(stop.child),
             std::format(R"("state": "skipped", "error": "{}")", stop.reason));
    }
  }

  static std::string reached(const std::vector<std::pair<std::string, int>>& milestones) {
    std::string list;
    for (const auto& [value, order] : milestones) {
      list +=
          std::format(R"({}{{"value": {}, "order": {}}})", list.empty() ? "" : ",", value, order);
    }
    return R"("milestones": [)" + list + "]";
  }

  Decision wake(double now = 0) {
    const Settings settings = read_settings(params_);
    return decide(settings, read_trials(inputs_.dump(), settings), 1, now);
  }

  std::string events() { return events_of(wake(), read_settings(params_), 1); }

  static auto stop_of(std::int64_t id, const std::string& reason = "") {
    return AllOf(Field(&Stop::child, id), Field(&Stop::reason, HasSubstr(reason)));
  }
  static auto trial(std::int64_t id) { return Field(&Trial::id, id); }

 private:
  JsonValue params_ = parse_json(R"json({"goal": "loss:min", "space": {"x": "int(1,99)"},
      "trials": 10, "parallel": 2, "rungs": [1, 3], "trial": {"job": "train"}})json");
  JsonValue inputs_ = parse_json(R"([{"id": 0, "kind": "after", "state": "failed"}])");
};

TEST_F(SweepTest, ATrialIsTheEntryWithItsValuesLaidOver) {
  set(R"("space": {"x": [7]}, "trials": 1, "trial": {"job": "j", "params": {"x": 0, "y": 1e-3}})");

  EXPECT_THAT(events(),
              AllOf(HasSubstr(R"({"spawn":[{"job":"j","params":{"x":7,"y":1e-3},)"
                              R"("group":"sweep-1","retry_with_parent":"unless-succeeded"}]})"),
                    HasSubstr(R"({"wake":{"metric":"loss","steps":[1,3]}})")));
  set(R"("trial": {"job": "j", "group": "mine"})");
  EXPECT_THAT(events(), HasSubstr(R"("group":"mine")"));
}

TEST_F(SweepTest, ItAddsTrialsUpToParallelAndTheTotal) {
  EXPECT_THAT(wake().new_trials, SizeIs(2));
  child("running");
  child("cancelled");
  child("skipped", R"("error": "stopped by hand")");
  EXPECT_THAT(wake().new_trials, SizeIs(1));
  set(R"("trials": 3)");
  EXPECT_THAT(wake().new_trials, IsEmpty());
}

TEST_F(SweepTest, OnlyTheBestThirdOfThoseThatHadArrivedGoesOn) {
  child("running", reached({{"0.5", 2}}));
  child("running", reached({{"0.9", 1}}));  // The first to arrive has no rival, now or later.
  child("running", reached({{"0.6", 3}}));
  child("running", reached({{"0.7", 4}}) + R"(, "stopping": true)");
  child("running", reached({{"0.5", 5}}));   // A tie.
  child("running", reached({{"0.55", 6}}));  // The third of six.
  child("running", reached({{R"("-Infinity")", 7}}));
  child("running", reached({{"0.1", 8}}));

  EXPECT_THAT(wake().stops,
              ElementsAre(stop_of(4, "its loss of 0.6 at step 1 was not among the best third"),
                          stop_of(7), stop_of(8, "was not finite")));
}

TEST_F(SweepTest, WhatACutTrialReportedLaterHarmsNoOtherButItMayLead) {
  set(R"("goal": "acc:max")");
  child("succeeded", reached({{"5", 1}, {"6", 2}}) + R"(, "last_value": 6)");
  child("succeeded", reached({{"1", 3}, {"9", 4}}) + R"(, "last_value": 9)");
  child("running", reached({{"6", 5}, {"7", 6}}));

  EXPECT_THAT(wake().stops, IsEmpty());
  EXPECT_THAT(wake().leaders, ElementsAre(trial(3), trial(2)));
}

TEST_F(SweepTest, TheScoreIsTheResultsThenTheLastValueThenWhatAFunctionReturned) {
  child("succeeded", R"("result": {"loss": 3, "value": 0}, "last_value": 0)");
  child("succeeded", R"("result": {"loss": "0", "value": 0}, "last_value": 2)");
  child("succeeded", R"("result": {"value": 1}, "last_value": null)");
  child("succeeded", R"("result": {"loss": "NaN"}, "last_value": 0)");
  child("skipped", R"("last_value": 0)");
  child("failed", R"("last_value": 0)");

  EXPECT_THAT(wake().leaders, ElementsAre(trial(4), trial(3), trial(2)));
  EXPECT_THAT(events(), AllOf(HasSubstr(R"({"result":{"best":4,"score":1.0,"params":{"x":4},)"),
                              HasSubstr(R"({"stand_in":4})")));
}

TEST_F(SweepTest, OnlyTheBestTrialsAndThoseThatCannotBeRankedYetKeepCheckpoints) {
  set(R"("keep_trials": 2)");
  for (const char* score : {"3", "1", "2", R"("NaN")", "null"}) {
    child("succeeded", std::format(R"("has_checkpoint": true, "last_value": {})", score));
  }
  for (const char* state : {"failed", "skipped", "cancelled", "running"}) {
    child(state, R"("has_checkpoint": true, "last_value": 0)");
  }
  child("failed", R"("has_checkpoint": false)");

  EXPECT_THAT(wake().kept, ElementsAre(3, 4));
  EXPECT_THAT(wake().discarded, UnorderedElementsAre(2, 5, 7, 8));
}

TEST_F(SweepTest, AfterTheTimeBudgetOnlyTrialsThatHadStartedGoOn) {
  set(R"("time_budget": 60, "parallel": 5)");
  child("succeeded", R"("started_at": 100, "last_value": 1)");
  child("running", R"("started_at": 159)");
  child("ready");
  EXPECT_THAT(wake(159).new_trials, SizeIs(3));
  EXPECT_THAT(wake(159).stops, IsEmpty());

  child("running", R"("started_at": 161)");
  EXPECT_THAT(wake(162).new_trials, IsEmpty());
  EXPECT_THAT(wake(162).stops, ElementsAre(stop_of(4, "time budget"), stop_of(5)));

  apply(wake(162).stops);
  update(3, R"("state": "failed")");
  EXPECT_EQ(wake(170).why_ended, "the time budget was spent");
}

TEST_F(SweepTest, OnlyASucceededTrialReachesTheTarget) {
  set(R"("goal": "acc:max", "target": 0.9)");
  child("running", R"("started_at": 1, "last_value": 0.9)");
  EXPECT_THAT(wake().new_trials, SizeIs(1));

  update(2, R"("state": "succeeded", "finished_at": 5)");
  EXPECT_EQ(wake().why_ended, "a trial reached the target");
  EXPECT_THAT(events(), AllOf(Not(HasSubstr("wake")), HasSubstr(R"({"progress":1.0})")));
}

TEST_F(SweepTest, ItGivesUpOnceTheOthersHaveStoppedAndARetryLosesNoPoint) {
  set(R"json("give_up_after": 2, "trials": 3, "sampler": "grid", "space": {"x": "int(2,4)"})json");
  child("failed", R"("error": "exit 1: no module named torch")");
  child("running");
  child("running", R"("started_at": 1)");
  EXPECT_THAT(wake().stops, IsEmpty());

  update(3, R"("state": "failed")");
  EXPECT_THAT(wake().stops, ElementsAre(stop_of(4)));
  EXPECT_EQ(wake().failure, "");
  apply(wake().stops);
  EXPECT_EQ(wake().failure,
            "the first 2 trials gave no score: trial 2 failed: exit 1: no module named torch; see "
            "'jq logs 2', mend it, then run 'jq retry 1', "
            "or a new sweep if you changed uploaded files");

  update(2, R"("state": "succeeded", "last_value": 1)");
  update(3, R"("state": "ready")");
  EXPECT_THAT(wake().new_trials, ElementsAre(Point{4}));
}

TEST_F(SweepTest, ItDoesNotGiveUpOnceATrialHasWon) {
  set(R"("give_up_after": 1)");
  child("failed");
  child("succeeded", R"("last_value": 1)");

  EXPECT_THAT(wake().new_trials, SizeIs(2));
}

TEST_F(SweepTest, ASweepWithNoWinnerSaysWhy) {
  set(R"("trials": 1)");
  child("succeeded");
  EXPECT_THAT(wake().failure, HasSubstr("trial 2 never reported 'loss'"));
  update(2, R"("last_value": "NaN")");
  EXPECT_THAT(wake().failure, HasSubstr("the 'loss' of trial 2 was not finite"));
  update(2, R"("state": "cancelled", "last_value": 1)");
  EXPECT_THAT(wake().failure, HasSubstr("all were stopped or cancelled"));
}

TEST_F(SweepTest, WhatTrialsWroteIsNotTakenForStructure) {
  set(R"("space": {"x": ["a\"]}", [0.5, {"b": null}]]})");
  child("succeeded", R"("name": "}],\\", "params": {"y": [{"x": 1}], "x": "a\"]}"},
                        "result": {"id": 9, "log": ["]", {"loss": 0}], "loss": 2})");
  child("succeeded", R"("params": {"x": [0.5, {"b": null}]}, "last_value": -1e-3)");

  EXPECT_THAT(events(), HasSubstr(R"([{"id":3,"score":-0.001,"params":{"x":[0.5,{"b":null}]}},)"
                                  R"({"id":2,"score":2.0,"params":{"x":"a\"]}"}}])"));
}

TEST(Inputs, AFileThatIsCutShortIsRefused) {
  const std::string whole = R"([{"id": 2, "kind": "child", "error": "a\"b", "milestones": [{}]}])";
  EXPECT_THAT(read_trials(whole, {}), SizeIs(1));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(read_trials(whole.substr(0, size), {}), UserError) << size;
  }
}

TEST_F(SweepTest, AGridEndsWhenItRunsOutOfPoints) {
  set(R"("sampler": "grid", "space": {"x": [2]})");
  child("succeeded", R"("last_value": 1)");

  EXPECT_EQ(wake().why_ended, "every point of the grid was tried");
}

}  // namespace
}  // namespace jobq::sweep
