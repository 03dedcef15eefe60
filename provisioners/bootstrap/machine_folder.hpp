#pragma once

#include <string>

#include "base/sh_word.hpp"
#include "provisioners/provisioner.hpp"
#include "queue/protocol/pool_hosts.hpp"

// Where jobq keeps things on a machine. Only a shell there knows the home folder, so these are
// words for `sh`, ready to be put in a script.

namespace jobq::provisioners {

using protocol::jobq_folder;

/// Unique among the machines of all queues.
std::string machine_name(const ProvisionerContext& context, MachineId machine);

/// The DIR of the machine's `jq-worker --listen DIR`, with its `state`, `contact` and `log`. It
/// exists from the MachineConnection's first connection until the machine has been retired.
std::string machine_folder(const ProvisionerContext& context, MachineId machine);

}  // namespace jobq::provisioners
