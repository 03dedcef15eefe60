#include "queue/files/user_folders.hpp"

#include <pwd.h>
#include <unistd.h>

#include "queue/model/errors.hpp"

namespace jobq {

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

}  // namespace jobq
