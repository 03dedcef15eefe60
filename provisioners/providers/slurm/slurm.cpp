#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/text.hpp"
#include "provisioners/providers/slurm/request.hpp"
#include "provisioners/providers/table.hpp"

namespace jobq::provisioners {
namespace {

using State = Machine::State;

/// Slurm accepts some jobs that it will never start. For an account or a QOS that a partition
/// forbids, squeue may print a sentence in place of the code.
bool is_final(std::string_view reason) {
  constexpr auto reasons = std::to_array<std::string_view>(
      {"AccountNotAllowed", "BadConstraints", "DependencyNeverSatisfied", "InvalidAccount",
       "InvalidQOS", "MaxMemPerLimit", "PartitionConfig", "PartitionNodeLimit",
       "PartitionTimeLimit", "PerJob", "PerNode", "QOSMin", "QOSNotAllowed", "ReservationDeleted",
       "use this partition"});
  return std::ranges::any_of(
      reasons, [&](std::string_view part) { return reason.find(part) != std::string_view::npos; });
}

/// Nullopt for a job that is over.
std::optional<State> state_of(std::string_view state, std::string_view reason) {
  constexpr auto over =
      std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
                                       "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  if (std::ranges::count(over, state) > 0) {
    return std::nullopt;
  }
  // While a job is being ended, its worker still delivers checkpoints through the steps it has.
  if (state == "RUNNING" || state == "COMPLETING" || state == "SIGNALING") {
    return State::running;
  }
  if (state == "SUSPENDED" || state == "STOPPED") {
    return State::stopped;
  }
  if (state == "CONFIGURING") {
    return State::starting;
  }
  return is_final(reason) ? State::broken : State::queued;
}

std::string describe(std::string_view state, const std::string& reason,
                     const std::string& partition) {
  if (state == "PENDING" && is_final(reason)) {
    return std::format(
        "Slurm will never start it ({}); compare the time limit and the resources with what "
        "'scontrol show partition {}' and your account allow",
        reason, partition);
  }
  return lowercase(state) + (reason == "None" ? "" : ": " + reason);
}

/// A machine is a batch job on one node, found by its name and reached through job steps.
class SlurmProvisioner : public Provisioner {
 public:
  explicit SlurmProvisioner(const ProvisionerContext& context)
      : context_(context), slurm_(context.environment) {}

  Offer quote(const Order& order) override {
    const SlurmRequest request = make_slurm_request(context_, order, slurm_);
    submit({"sbatch", "--test-only"}, request);
    return {.description = request.description};
  }

  Machine create(const Order& order) override {
    const SlurmRequest request = make_slurm_request(context_, order, slurm_);
    const std::string answer = submit({"sbatch"}, request);
    // "ID" or "ID;CLUSTER", perhaps after the words of a site's wrapper.
    const std::string job = split(split(trim(answer), '\n').back(), ';').front();
    if (!read_integer(job)) {
      throw ProviderError("sbatch gave no job id, but " + jobq::quote(answer));
    }
    return {.id = order.id,
            .instance = job,
            .state = State::queued,
            .offer = {.description = request.description}};
  }

  std::vector<Machine> list() override {
    const std::string prefix = slurm_job_prefix(context_);
    const std::string jobs =
        slurm_.run({"squeue", "--noheader", "--all", "--states=all",
                    std::format("--user={}", ::getuid()), "--format=%i|%T|%r|%N|%P|%C|%j"});
    std::vector<Machine> machines;
    for (const std::string& line : split(jobs, '\n')) {
      const std::vector<std::string> fields = split(line, '|');
      if (fields.size() != 7 || !fields[6].starts_with(prefix)) {
        continue;
      }
      const std::optional<MachineId> id = read_integer(fields[6].substr(prefix.size()));
      const std::optional<State> state = state_of(fields[1], fields[2]);
      if (id && state) {
        machines.push_back(
            {.id = *id,
             .instance = fields[0],
             .host = fields[3],
             .state = *state,
             .detail = describe(fields[1], fields[2], fields[4]),
             .offer = {.description = std::format("{} CPU{} in {}", fields[5],
                                                  fields[5] == "1" ? "" : "s", fields[4])},
             .access = state == State::running ? std::optional(access(fields[0])) : std::nullopt});
      }
    }
    return machines;
  }

  void destroy(const Machine& machine) override {
    // By name, since Slurm reuses job ids.
    slurm_.run({"scancel", "--quiet",
                std::format("--name={}{}", slurm_job_prefix(context_), machine.id),
                std::format("--user={}", ::getuid())});
  }

 private:
  std::string submit(std::vector<std::string> command, const SlurmRequest& request) const {
    command.insert(command.end(), request.options.begin(), request.options.end());
    return slurm_.run(command, request.script);
  }

  /// Without --unbuffered, a step's output is held back until a line is complete.
  [[nodiscard]] Access access(const std::string& job) const {
    return {.shell = slurm_.standing_alone({"srun", "--jobid=" + job, "--overlap", "--nodes=1",
                                            "--ntasks=1", "--unbuffered", "--quiet", "--mpi=none",
                                            "--chdir=/", "--job-name=jq-pool", "sh", "-c"}),
            .starts_worker = true};
  }

  ProvisionerContext context_;
  SlurmCommands slurm_;
};

}  // namespace

std::unique_ptr<Provisioner> make_slurm_provisioner(const ProvisionerContext& context) {
  return std::make_unique<SlurmProvisioner>(context);
}

}  // namespace jobq::provisioners
