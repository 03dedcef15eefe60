#include "queue/files/queue_paths.hpp"

#include "queue/files/user_folders.hpp"
#include "queue/model/errors.hpp"

namespace jobq {

QueuePaths QueuePaths::choose(std::string_view option, const Environment& environment) {
  const std::string named =
      option.empty() ? value_of(environment, "JQ_QUEUE") : std::string(option);
  if (named.find("://") != std::string::npos) {
    throw UsageError("'" + named + "' is an address; this version opens only local queue files");
  }
  return QueuePaths(named.empty() ? state_folder(environment) / "jobq/queue.db" : fs::path(named));
}

}  // namespace jobq
