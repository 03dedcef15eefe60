#pragma once

#include <string>

#include "queue/model/ids.hpp"
#include "queue/model/pool.hpp"
#include "queue/protocol/remote_shell.hpp"

// How a pool's machine is reached, and where jobq keeps things on it. Only a shell there knows the
// home folder, so the folders are words for `sh`, ready to be put in a script.

namespace jobq::protocol {

/// For one of `settings.hosts`.
SshTarget pool_target(const SshSettings& settings, const std::string& host);

/// Holds programs/, hosts/ and machines/. Many hosts, pools and queues may share it.
std::string jobq_folder(const PoolSpec& pool);

/// Unique among the machines of all queues.
std::string machine_name(const std::string& queue_id, MachineId machine);

/// The DIR of the machine's `jq-worker --listen DIR`. Its `jq-worker` is a link to that program.
std::string machine_folder(const PoolSpec& pool, const std::string& queue_id, MachineId machine);

}  // namespace jobq::protocol
