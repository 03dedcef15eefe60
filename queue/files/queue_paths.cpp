#include "queue/files/queue_paths.hpp"

#include <pwd.h>
#include <unistd.h>

#include "queue/model/errors.hpp"

namespace jobq {
namespace {

fs::path state_folder(const Environment& environment) {
  // The XDG specification says to ignore a relative path.
  if (fs::path state = value_of(environment, "XDG_STATE_HOME"); state.is_absolute()) {
    return state;
  }
  fs::path home = value_of(environment, "HOME");
  if (home.empty()) {
    const passwd* user = ::getpwuid(::getuid());  // NOLINT(concurrency-mt-unsafe): at start-up
    if (user == nullptr) {
      throw UsageError("there is no home folder for the queue; name one with --queue or JQ_QUEUE");
    }
    home = user->pw_dir;
  }
  return home / ".local/state";
}

}  // namespace

QueuePaths QueuePaths::choose(std::string_view option, const Environment& environment) {
  const std::string named =
      option.empty() ? value_of(environment, "JQ_QUEUE") : std::string(option);
  if (named.find("://") != std::string::npos) {
    throw UsageError("'" + named + "' is an address; this version opens only local queue files");
  }
  return QueuePaths(named.empty() ? state_folder(environment) / "jobq/queue.db" : fs::path(named));
}

}  // namespace jobq
