#pragma once

#include <memory>

#include "provisioners/bootstrap/bundle.hpp"
#include "provisioners/provisioner.hpp"
#include "queue/storage/queue_paths.hpp"

// What is sent to machines. Each is made once in a process, from its own installation, and shared
// by its threads. All throw UserError.

namespace jobq::provisioners {

/// jq-worker with the programs that it starts, jobq, the Python client and the descriptions of the
/// registered jobs. It has jq-job too, if that loads the pinned LibTorch.
std::shared_ptr<const Bundle> worker_bundle(const storage::QueuePaths& queue,
                                            const ProvisionerContext& context);

/// One program and its libraries: uv, for a machine that has none, or a jq-job that
/// is linked to a LibTorch of the user's. Each has a `kind` of its own.
std::shared_ptr<const Bundle> program_bundle(const storage::QueuePaths& queue,
                                             const std::string& kind, const fs::path& program);

/// The pinned LibTorch in one of its builds, such as cpu or cu130.
std::shared_ptr<const Bundle> libtorch_bundle(const storage::QueuePaths& queue,
                                              const std::string& build);

}  // namespace jobq::provisioners
