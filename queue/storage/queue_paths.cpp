#include "queue/storage/queue_paths.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"

namespace jobq::storage {

QueuePaths QueuePaths::choose(std::string_view option, const Environment& environment) {
  const std::string named =
      option.empty() ? value_of(environment, "JQ_QUEUE") : std::string(option);
  if (named.starts_with("pool://")) {
    throw UsageError("a pool's machine has no way to the queue (" + quote(named) +
                     "); a task can add others with the event 'spawn', and report with "
                     "'jq report'");
  }
  if (named.starts_with("ssh://")) {
    throw UsageError(quote(named) + " is on another host, and this works only on the queue's own");
  }
  if (named.find("://") != std::string::npos) {
    throw UsageError(quote(named) + " is neither a file nor an address like ssh://HOST/PATH");
  }
  // Otherwise scp's HOST:PATH would quietly make an empty queue here.
  const std::string first_step = named.substr(0, named.find('/'));
  if (first_step.find(':') != std::string::npos && !fs::exists(first_step)) {
    throw UsageError(quote(named) +
                     " looks like an address; write ssh://HOST/PATH for a queue on "
                     "another host, or put ./ before the name of a file");
  }
  return QueuePaths(named.empty() ? state_folder(environment) / "jobq/queue.db" : fs::path(named));
}

}  // namespace jobq::storage
