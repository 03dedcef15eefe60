#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "queue/protocol/messages.hpp"
#include "queue/storage/storage.hpp"
#include "workers/run/spool.hpp"

namespace jobq::workers {

class DataCopies;
class Mirror;

/// Where one worker's runs live on this host. It does not change, so threads may share it.
struct Workplace {
  /// For JQ_QUEUE.
  std::string queue;
  WorkerId worker = 0;
  storage::Storage storage;
  /// Unless that is the queue's own storage.
  Mirror* mirror = nullptr;
  /// Unless this is the queue's host.
  DataCopies* data_copies = nullptr;
  Spool spool;
  std::map<std::string, std::string> volumes;
  /// See GpuSet::cuda_names.
  std::map<std::string, std::string> cuda_names;
  /// See take_delegated_cgroup.
  fs::path cgroups;
  std::int64_t log_limit = 0;
  /// For images, and the steps of workflows. Empty text is unset.
  std::string container_command;
  std::string copy_command;

  [[nodiscard]] fs::path cwd_of(const protocol::Start& start) const {
    if (!start.upload.empty()) {
      return storage.resolve(storage::Storage::work(start.id.task));
    }
    return start.cwd.empty() ? storage.resolve(storage::Storage::output(start.id.task))
                             : fs::path(start.cwd);
  }
};

}  // namespace jobq::workers
