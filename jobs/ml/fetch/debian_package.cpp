#include "jobs/ml/fetch/debian_package.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "jobs/ml/error.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

// A new container has no package lists, and only root may update the host's: make private ones.
constexpr const char* script = R"sh(
  exec 2>&1
  cd "$1" && command -v apt-get >/dev/null || exit
  private_apt() { apt-get -q -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" "$@"; }
  if ! apt-get -q download "$2"; then
    mkdir -p lists/partial cache && private_apt update
    private_apt download "$2" || exit
  fi
  dpkg-deb --extract ./*.deb root
)sh";

bool succeeds(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) {
    arguments[i] = command[i].data();
  }
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

std::filesystem::path unpack_debian_package(const std::string& package,
                                            const std::filesystem::path& work) {
  say("Fetching the Debian package ", package);
  if (!succeeds({"/bin/sh", "-c", script, "sh", work.string(), package})) {
    throw Error("apt-get is missing or cannot fetch ", package);
  }
  return work / "root";
}

}  // namespace jobq::ml
