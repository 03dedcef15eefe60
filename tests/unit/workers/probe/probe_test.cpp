#include <unistd.h>

#include <gmock/gmock.h>

#include "workers/probe/permission.hpp"
#include "workers/probe/sample_backlog.hpp"
#include "workers/probe/tool/folded_stacks.hpp"
#include "workers/probe/tool/function_name.hpp"
#include "workers/probe/tool/target.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(SampleBacklog, OnlyWhatWasSentIsAcknowledged) {
  SampleBacklog backlog;
  backlog.add({.age = 1s});
  ASSERT_EQ(backlog.unacknowledged().size(), 1U);
  backlog.add({.age = 2s});
  backlog.acknowledge();

  EXPECT_THAT(backlog.unacknowledged(), ElementsAre(Field(&protocol::Sample::age, 2s)));
  backlog.acknowledge();
  EXPECT_THAT(backlog.unacknowledged(), IsEmpty());
}

TEST(SampleBacklog, ALongCutTakesBoundedRoomAndKeepsPeaksAndMeans) {
  SampleBacklog backlog;
  for (int count = 1; count <= 5000; ++count) {
    const std::int64_t memory = count == 777 ? 9 : 1;
    backlog.add({.age = count * 5s,
                 .cpu = count % 2 * 100.0,
                 .memory = memory,
                 .gpus = {{.id = "0", .memory = memory}}});
  }

  const std::vector<protocol::Sample> samples = backlog.unacknowledged();

  EXPECT_EQ(samples.size(), SampleBacklog::most_of_a_run);
  const protocol::Sample peak = std::ranges::max(samples, {}, &protocol::Sample::memory);
  EXPECT_EQ(peak.memory, 9);
  EXPECT_EQ(peak.gpus.at(0).memory, 9);
  EXPECT_NEAR(peak.age / 5s, 777, 100);
  EXPECT_NEAR(peak.cpu, 50, 2);
}

TEST(FunctionName, IsDemangledAndWithoutTypes) {
  EXPECT_EQ(function_name("read@@GLIBC_2.2.5"), "read");
  EXPECT_EQ(function_name("_ZNSt6vectorIiSaIiEE9push_backERKi"), "std::vector::push_back");
  EXPECT_EQ(function_name("_Z3addIiET_S0_S0_.cold"), "add");
  EXPECT_EQ(function_name("_ZN12_GLOBAL__N_14stepEv"), "step");
  EXPECT_EQ(function_name("_ZNKSt8functionIFvvEEclEv"), "std::function::operator()");
  EXPECT_EQ(function_name("_ZNSolsEi"), "std::ostream::operator<<");
  EXPECT_EQ(function_name("_Znwm"), "operator new");
  EXPECT_EQ(function_name("_ZZ4mainENKUliE_clEi"), "main::{lambda#1}::operator()");
  EXPECT_EQ(function_name("_Zbroken"), "_Zbroken");
}

TEST(FoldedStacks, RareStacksGiveTheirTimeToTheirCallersToFit) {
  FoldedStacks stacks;
  stacks.add("a;b", Frames{{"hot", "x"}, {"main", "x"}}, 900ms);
  stacks.add("a;b", Frames{{"leaf", "x"}, {"rare", "x"}, {"main", "x"}}, 10ms);
  stacks.add("a;b", Frames{{"seldom", "x"}, {"main", "x"}}, 10ms);

  EXPECT_THAT(stacks.text(1000), HasSubstr("a:b;main (x);rare (x);leaf (x) 10\n"));
  EXPECT_EQ(stacks.text(50), "a:b;main (x) 20\na:b;main (x);hot (x) 900\n");
}

TEST(Permission, ATaskNamesItsWorkerOnlyWhereYamaAsksForThat) {
  const Environment given{{"PYTHONPATH", "/mine"}};
  Environment task = given;
  for (const int scope : {0, 2, 3}) {
    allow_probes(task, scope);
  }
  EXPECT_EQ(task, given);

  allow_probes(task, 1);
  allow_probes(task, 1);  // As for a task that a task has enqueued.
  EXPECT_EQ(task.at("JQ_PTRACER"), std::to_string(::getpid()));
  EXPECT_THAT(task.at("PYTHONPATH"), testing::MatchesRegex("[^:]*/python/startup:/mine"));

  Environment unwilling{{"JQ_PTRACER", "0"}};
  allow_probes(unwilling, 1);
  EXPECT_THAT(unwilling, ElementsAre(testing::Pair("JQ_PTRACER", "0")));
  EXPECT_THAT(explain_denial(1), HasSubstr("'exec', or run 'sudo sysctl"));
}

}  // namespace
}  // namespace jobq::workers
