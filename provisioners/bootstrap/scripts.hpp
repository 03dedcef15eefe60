#pragma once

#include <string>

#include "provisioners/provisioner.hpp"

// The sh that a MachineConnection sends. machine.sh has the functions that these call.

namespace jobq::provisioners {

/// Where a machine has the programs, as words for sh that may use the prelude's variables.
struct ProgramPlaces {
  /// The installation of the worker.
  std::string worker;
  /// The one with jq-job, if that is another.
  std::string jobs;
  /// The folder `torch`, if LibTorch has been sent.
  std::string libtorch;
  /// The program. It may arrive after the worker has started.
  std::string uv;
  /// The names of the bundles among them.
  std::vector<std::string> bundles;
};

/// Sets $root and $dir, and defines the functions.
std::string machine_prelude(const ProvisionerContext& context, MachineId machine,
                            const Access& access);

/// Runs the set-up commands if they are new, and starts the worker if none runs. It prints
/// "outdated" if the one that runs has other programs or settings.
std::string start_up_script(const PoolSpec& pool, const Access& access,
                            const ProgramPlaces& places);

}  // namespace jobq::provisioners
