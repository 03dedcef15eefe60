#include "queue/model/pool_fit.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/container_command.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq {
namespace {

int divide_up(int total, int part) {
  return (total + part - 1) / part;
}

int times(int each, int count) {
  constexpr std::int64_t more_than_any_machine = 1'000'000'000;
  return static_cast<int>(std::min(std::int64_t{each} * count, more_than_any_machine));
}

bool could_be_one_type(const std::string& left, const std::string& right) {
  return gpu_type_matches(left, right) || gpu_type_matches(right, left);
}

}  // namespace

bool needs_shared_gpus(const PoolSpec& pool, const Needs& needs) {
  return is_local(pool) && needs.gpu_millis > 0;
}

bool keeps_ranks_together(const PoolSpec& pool, const Needs& needs) {
  return pool.is_rented || needs_shared_gpus(pool, needs);
}

int ranks_per_machine(const PoolSpec& pool, const Needs& needs) {
  return keeps_ranks_together(pool, needs) ? needs.processes()
                                           : divide_up(needs.processes(), pool.scaling.max);
}

Needs needs_of_ranks(Needs needs, int ranks) {
  needs.ranks = 0;
  if (ranks == 1) {
    return needs;
  }
  needs.cpus = times(needs.cpus, ranks);
  needs.memory *= ranks;
  if (needs.gpu_millis >= whole_gpu) {
    needs.gpu_millis = times(needs.gpu_millis, ranks);
  } else if (needs.gpu_millis > 0) {
    needs.gpu_millis = whole_gpu * divide_up(ranks, whole_gpu / needs.gpu_millis);
  }
  return needs;
}

std::optional<std::string> explain_misfit(const PoolSpec& pool, const Needs& needs) {
  const WorkerSetup& worker = pool.worker;
  const int ranks = ranks_per_machine(pool, needs);
  const Needs machine = needs_of_ranks(needs, ranks);
  const auto because = [&](Resource resource, const std::string& offer) {
    return std::format("needs {}{}, and the pool has {}", describe_need(machine, resource),
                       ranks > 1 ? " on one machine" : "", offer);
  };
  if (needs.labels.contains(containers_label) && worker.container_command.empty()) {
    return "needs a worker that can run its image, and the pool has no --container-command";
  }
  if (!std::ranges::includes(with_containers(worker.labels, true), needs.labels)) {
    return because(Resource::label, "no such --label");
  }
  if (!std::ranges::all_of(
          needs.volumes, [&](const std::string& name) { return worker.volumes.contains(name); })) {
    return because(Resource::volume, "no such --volume");
  }
  if (needs.gpu_millis > 0 && !could_be_one_type(needs.gpu_type, pool.rental.gpu_type)) {
    return because(Resource::gpu_type, "--gpu-type " + pool.rental.gpu_type);
  }
  if (!worker.devices.empty() &&
      machine.devices() > (worker.devices == "none" ? 0 : std::ssize(split(worker.devices, ',')))) {
    return because(Resource::gpus, "--devices " + worker.devices);
  }
  if (worker.cpus && machine.cpus > *worker.cpus) {
    return because(Resource::cpus, std::format("--cpus {}", *worker.cpus));
  }
  if (worker.memory && machine.memory > *worker.memory) {
    return because(Resource::memory, "--memory " + format_size(*worker.memory));
  }
  return std::nullopt;
}

}  // namespace jobq
