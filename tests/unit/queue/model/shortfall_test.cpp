#include "queue/model/shortfall.hpp"

#include <gtest/gtest.h>

namespace jobq {
namespace {

constexpr std::int64_t gib = 1 << 30;
const Capacity laptop{.cpus = 8, .memory = 16 * gib};
const Capacity box{.cpus = 4,
                   .memory = 64 * gib,
                   .gpus = {{"0", "NVIDIA A100"}, {"1", "NVIDIA A100"}},
                   .labels = {{"site", "lab"}}};

std::string why(Needs needs, const std::vector<Capacity>& workers = {laptop, box}) {
  needs.pool = needs.pool.empty() ? default_pool : needs.pool;
  return explain_shortfall(needs, workers).value_or("fits");
}

TEST(Shortfall, IsNoneIfOneWorkerFits) {
  EXPECT_EQ(why({.gpu_millis = 2000}), "fits");
  EXPECT_EQ(why({}, {}), "no worker is running");
}

TEST(Shortfall, ComparesAmountsWithTheLargestWorker) {
  EXPECT_EQ(why({.gpu_millis = 8000}), "needs 8 GPUs; the largest worker has 2");
  EXPECT_EQ(why({.cpus = 9}), "needs 9 CPUs; the largest worker has 8");
  EXPECT_EQ(why({.memory = 65 * gib}), "needs 65G of memory; the largest worker has 64G");
  EXPECT_EQ(why({.gpu_millis = 250}, {laptop}), "needs 0.25 of a GPU; no worker has any");
}

TEST(Shortfall, NamesWhatTheWorkersHaveInstead) {
  EXPECT_EQ(why({.pool = "cloud"}), "needs the pool 'cloud'; the workers serve 'default'");
  EXPECT_EQ(why({.labels = {{"site", "home"}}}), "needs the label site=home; no worker has it");
  EXPECT_EQ(why({.volumes = {"a", "b"}}), "needs the volumes a, b; no worker has them all");
  EXPECT_EQ(why({.gpu_millis = 1000, .gpu_type = "4090"}),
            "needs 1 GPU of type 4090; the workers have NVIDIA A100");
}

TEST(Shortfall, DoesNotCallAWorkerTheLargestWhenALargerOneWasRuledOut) {
  EXPECT_EQ(why({.cpus = 6, .gpu_millis = 1000}),
            "needs 6 CPUs; the largest otherwise suitable worker has 4");
}

}  // namespace
}  // namespace jobq
