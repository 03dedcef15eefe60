#include "provisioners/providers/slurm/request.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "provisioners/bootstrap/scripts.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;
using std::chrono::ceil;
using std::chrono::seconds;

constexpr std::string_view batch_job =
#include "provisioners/providers/slurm/batch_job.sh.inc"
    ;

constexpr std::int64_t megabyte = 1 << 20;

/// The cluster's name for a type of GPU, so that "4090" finds "rtx_4090" here as it does elsewhere.
std::string gres_type(const std::string& wanted, const SlurmSettings& settings,
                      const SlurmCommands& slurm) {
  std::vector<std::string> command{"sinfo", "--noheader", "--format=%G"};
  if (!settings.partition.empty()) {
    command.push_back("--partition=" + settings.partition);
  }
  std::string best;
  // Entries read "gpu:a100:4(S:0-1)", or "gpu:4" with no type.
  for (const std::string& entry : split(join(split(slurm.run(command), '\n'), ","), ',')) {
    const std::vector<std::string> parts = split(entry.substr(0, entry.find('(')), ':');
    if (parts.size() >= 3 && parts[0] == "gpu" && gpu_type_matches(wanted, parts[1]) &&
        (best.empty() || parts[1].size() < best.size())) {
      best = parts[1];
    }
  }
  return best.empty() ? wanted : best;
}

void ask_for_resources(SlurmRequest& request, const PoolSpec& pool, const Needs& needs,
                       const SlurmCommands& slurm) {
  const int cpus = std::max(needs.cpus, pool.worker.cpus.value_or(1));
  request.options.push_back(std::format("--cpus-per-task={}", cpus));
  request.description = std::format("{} CPU{}", cpus, cpus == 1 ? "" : "s");

  if (const std::int64_t bytes = std::max(needs.memory, pool.worker.memory.value_or(0));
      bytes > 0) {
    const std::string size = std::format("{}M", (bytes + megabyte - 1) / megabyte);
    request.options.push_back("--mem=" + size);
    request.description += ", " + size;
  }
  if (needs.gpu_millis > 0) {
    const std::string& type = needs.gpu_type.empty() ? pool.rental.gpu_type : needs.gpu_type;
    const std::string gres = std::format(
        "gpu:{}{}", type.empty() ? "" : gres_type(type, pool.slurm, slurm) + ":", needs.devices());
    request.options.push_back("--gres=" + gres);
    request.description += ", " + gres;
  }
}

void ask_for_time(SlurmRequest& request, std::optional<Millis> limit) {
  Millis warning = 2min;
  if (limit) {
    request.options.push_back(std::format("--time={}", ceil<std::chrono::minutes>(*limit).count()));
    warning = std::clamp<Millis>(*limit / 5, 10s, 2min);
  }
  request.options.push_back(std::format("--signal=B:TERM@{}", ceil<seconds>(warning).count()));
}

std::string batch_script(const ProvisionerContext& context, MachineId machine) {
  const PoolSpec& pool = context.pool;
  return std::format(
      "#!/bin/sh\n{}\nboot_seconds={} cut_off_seconds={}\n"
      "detect_cpus={} detect_memory={}\n{}",
      machine_prelude(context, machine, {.starts_worker = true}),
      ceil<seconds>(pool.scaling.boot_timeout).count(), ceil<seconds>(pool.scaling.cut_off).count(),
      !pool.worker.cpus, !pool.worker.memory, batch_job);
}

}  // namespace

std::string slurm_job_prefix(const ProvisionerContext& context) {
  return std::format("jobq-{}-{}-", context.pool.name, context.queue_id);
}

SlurmRequest make_slurm_request(const ProvisionerContext& context, const Order& order,
                                const SlurmCommands& slurm) {
  const SlurmSettings& settings = context.pool.slurm;
  // A node that lacks the folder of the job or of its output would fail it without a word.
  SlurmRequest request{.options = {"--chdir=/", "--output=/dev/null"},
                       .script = batch_script(context, order.id)};
  ask_for_resources(request, context.pool, order.needs, slurm);
  ask_for_time(request, settings.time_limit);
  std::vector<std::string>& options = request.options;
  if (!settings.partition.empty()) {
    options.push_back("--partition=" + settings.partition);
    request.description += " in " + settings.partition;
  }
  if (!settings.account.empty()) {
    options.push_back("--account=" + settings.account);
  }
  // The last of an option counts: the user's may overrule those above, but not those below.
  options.insert(options.end(), settings.options.begin(), settings.options.end());
  options.insert(options.end(),
                 {"--nodes=1", "--ntasks=1", "--no-requeue", "--parsable",
                  std::format("--job-name={}{}", slurm_job_prefix(context), order.id)});
  return request;
}

}  // namespace jobq::provisioners
