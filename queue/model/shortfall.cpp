#include "queue/model/shortfall.hpp"

#include <algorithm>
#include <format>
#include <set>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/container_command.hpp"
#include "queue/model/schedule.hpp"

namespace jobq {
namespace {

std::string listed(const std::set<std::string>& items) {
  return join({items.begin(), items.end()}, ", ");
}

std::int64_t amount_of(Resource resource, const Needs& needs, const Capacity& worker) {
  if (resource == Resource::gpus) {
    return std::ranges::count_if(worker.gpus, [&](const Gpu& gpu) { return suits(gpu, needs); });
  }
  return resource == Resource::cpus ? worker.cpus : worker.memory;
}

/// `noun` is what to call one of the `closest` workers.
std::string describe_offer(const Needs& needs, Resource resource,
                           const std::vector<Capacity>& closest, std::string_view noun) {
  std::set<std::string> pools;
  std::set<std::string> models;
  std::int64_t most = 0;
  for (const Capacity& worker : closest) {
    pools.insert("'" + worker.pool + "'");
    for (const Gpu& gpu : worker.gpus) {
      models.insert(gpu.model.empty() ? "GPUs of unknown type" : gpu.model);
    }
    most = std::max(most, amount_of(resource, needs, worker));
  }
  if (resource == Resource::pool) {
    return "the workers serve " + listed(pools);
  }
  if (resource == Resource::gpu_type) {
    return std::format("the {}s have {}", noun, listed(models));
  }
  if (resource == Resource::label || resource == Resource::volume) {
    const auto count = resource == Resource::label ? needs.labels.size() : needs.volumes.size();
    return std::format("no {} has {}", noun, count == 1 ? "it" : "them all");
  }
  if (most == 0) {
    return std::format("no {} has any", noun);
  }
  return std::format("the largest {} has {}", noun,
                     resource == Resource::memory ? format_size(most) : std::to_string(most));
}

/// For a task of which some worker could hold a rank.
std::optional<std::string> explain_too_many_ranks(const Needs& needs,
                                                  std::span<const Capacity> workers) {
  int room = 0;
  for (const Capacity& worker : workers) {
    room += ranks_that_fit(needs, worker);
  }
  if (room >= needs.processes()) {
    return std::nullopt;
  }
  std::string each = describe_need(needs, Resource::cpus);
  each += needs.gpu_millis > 0 ? " and " + describe_need(needs, Resource::gpus) : "";
  each += needs.memory > 0 ? " and " + describe_need(needs, Resource::memory) : "";
  return std::format("needs {} at once, each with {}; all the workers together could hold {}",
                     counted(needs.ranks, "rank"), each, room);
}

std::optional<std::string> explain_lack(const Needs& needs, std::span<const Capacity> workers) {
  if (workers.empty()) {
    return "no worker is running";
  }
  if (needs.is_light() && std::ranges::none_of(workers, &Capacity::takes_light_tasks)) {
    return "needs a worker that no pool has started; 'jq pool run' starts one when it is due";
  }
  Resource furthest = Resource::pool;
  for (const Capacity& worker : workers) {
    const std::optional<Resource> shortfall = first_shortfall(needs, worker);
    if (!shortfall) {
      return explain_too_many_ranks(needs, workers);
    }
    furthest = std::max(furthest, *shortfall);
  }
  // Where one worker has the wrong GPUs and another has none, the type is the news.
  const auto has_wrong_type = [&](const Capacity& worker) {
    return first_shortfall(needs, worker) == Resource::gpu_type;
  };
  const auto has_right_type = [&](const Capacity& worker) {
    return first_shortfall(needs, worker) == Resource::gpus && !worker.gpus.empty();
  };
  if (furthest == Resource::gpus && std::ranges::any_of(workers, has_wrong_type) &&
      std::ranges::none_of(workers, has_right_type)) {
    furthest = Resource::gpu_type;
  }
  std::vector<Capacity> closest(workers.begin(), workers.end());
  std::erase_if(closest,
                [&](const Capacity& one) { return first_shortfall(needs, one) < furthest; });
  const auto runs_images = [](const Capacity& one) {
    return one.labels.contains(containers_label);
  };
  if (furthest == Resource::label && needs.labels.contains(containers_label) &&
      std::ranges::none_of(closest, runs_images)) {
    return "needs a worker that can run its image; start one with 'jq-worker --container-command "
           "docker', or with podman or apptainer";
  }
  // A worker that was ruled out for another reason may well be larger.
  const char* noun = closest.size() == workers.size() ? "worker" : "otherwise suitable worker";
  return std::format("needs {}{}; {}", describe_need(needs, furthest),
                     needs.ranks > 1 ? " for each rank" : "",
                     describe_offer(needs, furthest, closest, noun));
}

}  // namespace

std::optional<std::string> explain_shortfall(const Needs& needs,
                                             std::span<const Capacity> workers) {
  Needs on_any_gpu = needs;
  on_any_gpu.job.clear();
  std::optional<std::string> lack = explain_lack(on_any_gpu, workers);
  if (lack || !explain_lack(needs, workers)) {
    return lack;
  }
  return std::format(
      "needs {} that the job {} can use, and it has found the workers' GPUs unfit; 'jq events' "
      "says why, and a worker that is restarted tries them again",
      describe_need(needs, Resource::gpus), quote(needs.job));
}

std::string describe_need(const Needs& needs, Resource resource) {
  std::set<std::string> labels;
  for (const auto& [key, value] : needs.labels) {
    labels.insert(key + '=' + value);
  }
  switch (resource) {
    case Resource::pool:
      return "the pool '" + needs.pool + "'";
    case Resource::label:
      return (labels.size() == 1 ? "the label " : "the labels ") + listed(labels);
    case Resource::volume:
      return (needs.volumes.size() == 1 ? "the volume " : "the volumes ") + listed(needs.volumes);
    case Resource::cpus:
      return counted(needs.cpus, "CPU");
    case Resource::memory:
      return format_size(needs.memory) + " of memory";
    case Resource::gpu_type:
    case Resource::gpus:
      break;
  }
  const std::string type = needs.gpu_type.empty() ? "" : " of type " + needs.gpu_type;
  if (needs.gpu_millis % whole_gpu != 0) {
    return std::format("{} of a GPU{}", static_cast<double>(needs.gpu_millis) / whole_gpu, type);
  }
  return counted(needs.devices(), "GPU") + type;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace jobq
