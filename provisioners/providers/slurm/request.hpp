#pragma once

#include <string>
#include <vector>

#include "provisioners/providers/slurm/commands.hpp"
#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {

/// One allocation, as sbatch is asked for it.
struct SlurmRequest {
  std::vector<std::string> options;
  std::string script;
  /// Such as "4 CPUs, 16G, gpu:a100:1".
  std::string description;
};

/// Followed by a machine's id, it is the name of that machine's job.
std::string slurm_job_prefix(const ProvisionerContext& context);

SlurmRequest make_slurm_request(const ProvisionerContext& context, const Order& order,
                                const SlurmCommands& slurm);

}  // namespace jobq::provisioners
