#include "workers/uv/shared_run.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>
#include <set>
#include <system_error>

#include "base/disk_space.hpp"
#include "base/text.hpp"
#include "queue/storage/environments.hpp"
#include "workers/uv/environment_key.hpp"
#include "workers/uv/kept_builds.hpp"
#include "workers/uv/layers.hpp"

namespace jobq::workers {
namespace {

Words uv_words(Words words, const RunRequest& request, const Words& rest = {}) {
  words.insert(words.end(), {"--project", request.folder});
  for (const Words* more : {&request.choices, &request.settings, &rest}) {
    words.insert(words.end(), more->begin(), more->end());
  }
  return words;
}

File await_turn_to_build(const fs::path& path) {
  File turn = File::open(path, O_RDWR | O_CREAT);
  if (!turn.try_lock(LOCK_EX)) {
    std::fputs("jobq: waiting for another task to build the environment\n", stderr);
    ::flock(turn.descriptor(), LOCK_EX);
  }
  return turn;
}

std::string installed_in(const fs::path& venv) {
  std::set<std::string> packages;
  for (const fs::path& path : fs::directory_iterator(site_packages_of(venv))) {
    if (path.extension() == ".dist-info") {
      packages.insert(path.filename());
    }
  }
  return join({packages.begin(), packages.end()}, "\n");
}

/// A worker on the queue's own host tidies nothing by itself.
void make_room_for_environment(const fs::path& environments) {
  const DiskSpace space = disk_space(environments);
  storage::remove_environments(
      environments, space.free < 2 * space.floor ? Millis(0) : storage::environment_lifetime);
}

/// One environment among a host's. It is whole once its list of packages has been written.
class SharedEnvironment {
 public:
  explicit SharedEnvironment(const fs::path& folder)
      : folder_(folder), list_(folder / "packages"), held_(storage::hold_environment(folder)) {}

  [[nodiscard]] fs::path venv() const { return folder_ / "venv"; }
  [[nodiscard]] const File& lock() const { return held_; }

  /// As after a task has run pip in it, or its Python has been uninstalled.
  [[nodiscard]] bool is_spoilt() const {
    const std::optional<std::string> list = read_file(list_);
    return list && (!fs::exists(venv() / "bin/python") || *list != installed_in(venv()));
  }

  void build_if_missing(RealUv uv, const RunRequest& request) const {
    if (fs::exists(list_)) {
      return;
    }
    const File turn = await_turn_to_build(folder_ / "building");
    if (fs::exists(list_)) {
      return;
    }
    remove_tree(venv());  // Its builder may have been killed.
    make_room_for_environment(folder_.parent_path());
    uv.variables["VIRTUAL_ENV"] = venv();
    uv.run(uv_words(
        {"sync", "--active"}, request,
        request.script.empty() ? Words{"--no-install-local"} : Words{"--script", request.script}));
    look_in_own_layers(venv());
    sync_tree(venv());
    replace_file(list_, installed_in(venv()));
  }

 private:
  fs::path folder_;
  fs::path list_;
  File held_;
};

/// A spoilt one may still be in use, so its successor gets another name.
SharedEnvironment hold_sound_environment(const fs::path& first) {
  SharedEnvironment environment(first);
  for (int number = 2; environment.is_spoilt(); ++number) {
    environment = SharedEnvironment(first.native() + "-" + std::to_string(number));
  }
  return environment;
}

void install_local_packages(RealUv uv, const RunRequest& request, const fs::path& own,
                            const fs::path& shared) {
  const KeptBuild build(shared.parent_path() / "builds", request.copy,
                        request.folder.lexically_relative(request.copy).native() + "\n" +
                            join(request.settings, "\n"));
  if (!build.restore(own)) {
    uv.variables["VIRTUAL_ENV"] = own;
    uv.run(uv_words({"sync", "--active", "--only-install-local"}, request));
    build.keep(own);
  }
}

/// Once for each copy. Ranks share that, so they take turns.
void build_own_layer(const RealUv& uv, const RunRequest& request, const fs::path& own,
                     const fs::path& shared, bool has_local_packages) {
  const File turn = File::open(request.copy, O_RDONLY | O_DIRECTORY);
  ::flock(turn.descriptor(), LOCK_EX);
  const fs::path finished = own / "finished";
  if (fs::exists(finished)) {
    return;
  }
  remove_tree(own);
  uv.run({"venv", "--quiet", "--no-project", "--python", shared / "bin/python", own});
  look_in_shared_layer(own, shared);
  if (has_local_packages) {
    install_local_packages(uv, request, own, shared);
  }
  write_file(finished, "");
}

/// Returns the packages that are built from the copy. Nullopt if uv is too old to tell those from
/// the others, and for faults of the project, which uv will then name.
std::optional<std::string> update_lock(const RealUv& uv, const RunRequest& request) {
  Words words = uv_words({"export", "--only-emit-local", "--no-header"}, request);
  std::erase_if(words, [](const std::string& word) { return word == "-q" || word == "--quiet"; });
  return uv.ask(words);
}

bool names_local_packages(const std::string& metadata) {
  return metadata.find("path =") != std::string::npos ||
         metadata.find("path=") != std::string::npos || metadata.find("file:") != std::string::npos;
}

}  // namespace

void run_in_shared_environment(RealUv uv, const RunRequest& request, const fs::path& environments,
                               const File& cache) {
  const std::optional<std::string> local_packages =
      request.script.empty() ? update_lock(uv, request) : "";
  if (!local_packages) {
    return;
  }
  const std::string key = environment_key(request, uv.variables);
  const Words run = uv_words(
      request.script.empty() ? Words{"run", "--active", "--no-sync"} : Words{"run", "--active"},
      request, request.command);
  if (names_local_packages(request.metadata)) {
    // uv cannot install a script's packages in two parts.
    uv.variables["VIRTUAL_ENV"] = request.copy / (".venv-" + key);
    uv.become(run, {&cache});
  }

  const SharedEnvironment shared = hold_sound_environment(environments / key);
  shared.build_if_missing(uv, request);
  const fs::path own = request.copy / (".venv-" + shared.venv().parent_path().filename().native());
  build_own_layer(uv, request, own, shared.venv(), !local_packages->empty());
  activate_layers(uv.variables, own, shared.venv());
  uv.become(run, {&cache, &shared.lock()});
}

}  // namespace jobq::workers
