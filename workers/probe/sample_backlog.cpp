#include "workers/probe/sample_backlog.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace jobq::workers {
namespace {

/// `share` is the earlier one's part of the time that the two stand for.
void absorb(protocol::Sample& later, const protocol::Sample& earlier, double share) {
  later.cpu = std::lerp(later.cpu, earlier.cpu, share);
  later.memory = std::max(later.memory, earlier.memory);
  for (protocol::GpuSample& gpu : later.gpus) {
    if (const auto before = std::ranges::find(earlier.gpus, gpu.id, &protocol::GpuSample::id);
        before != earlier.gpus.end()) {
      gpu.memory = std::max(gpu.memory, before->memory);
      if (gpu.utilisation && before->utilisation) {
        gpu.utilisation = std::lerp(*gpu.utilisation, *before->utilisation, share);
      }
    }
  }
}

/// Merges the two that stand for the least time, which keeps the rest evenly spread.
void merge_closest(std::vector<protocol::Sample>& samples) {
  const auto span_of = [&](std::ptrdiff_t later) {
    return samples[later].age - samples[later - 2].age;
  };
  const std::ptrdiff_t later =
      std::ranges::min(std::views::iota(std::ptrdiff_t{2}, std::ssize(samples)), {}, span_of);
  const std::chrono::duration<double> earlier_span =
      samples[later - 1].age - samples[later - 2].age;
  absorb(samples[later], samples[later - 1], earlier_span / span_of(later));
  samples.erase(samples.begin() + later - 1);
}

}  // namespace

void SampleBacklog::add(protocol::Sample sample) {
  std::vector<protocol::Sample>& samples = runs_[sample.run].samples;
  samples.push_back(std::move(sample));
  if (samples.size() > most_of_a_run) {
    merge_closest(samples);
  }
}

std::vector<protocol::Sample> SampleBacklog::unacknowledged() {
  std::vector<protocol::Sample> all;
  for (auto& [run, series] : runs_) {
    all.insert(all.end(), series.samples.begin(), series.samples.end());
    series.sent_to = series.samples.back().age;
  }
  return all;
}

void SampleBacklog::acknowledge() {
  for (auto& [run, series] : runs_) {
    std::erase_if(series.samples, [sent_to = series.sent_to](const protocol::Sample& sample) {
      return sample.age <= sent_to;
    });
  }
  std::erase_if(runs_, [](const auto& entry) { return entry.second.samples.empty(); });
}

}  // namespace jobq::workers
