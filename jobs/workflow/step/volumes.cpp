#include "jobs/workflow/step/volumes.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cctype>
#include <random>
#include <system_error>

#include "base/processes.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/names.hpp"

namespace jobq::step {
namespace {

fs::path claims_of(std::int64_t workflow) {
  return protocol_path("JQ_CLAIMS") / std::to_string(workflow);
}

/// Names this storage: the host that first kept a claim in it, and a number, as hosts are cloned.
std::string home_name() {
  const fs::path link = protocol_path("JQ_CLAIMS") / "home";
  std::error_code named_before;
  fs::create_symlink(plain_name(host_name()) + "#" + std::to_string(std::random_device()()), link,
                     named_before);
  return fs::read_symlink(link);
}

fs::path lasting_volume(const std::string& name) {
  std::string key = "JQ_VOLUME_";
  for (const unsigned char letter : name) {
    key += std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  }
  return protocol_path(key);
}

}  // namespace

Volumes::Volumes(const Step& step, fs::path scratch)
    : step_(step), scratch_(std::move(scratch)), claim_homes_(step.claim_homes) {}

void Volumes::mount(const std::vector<VolumeMount>& mounts, Sandbox& sandbox) {
  // Outer ones first, since they decide what the paths of the others mean.
  std::map<fs::path, const VolumeMount*> in_order;
  for (const VolumeMount& mount : mounts) {
    if (!step_.volumes.contains(mount.name)) {
      throw StepError("there is no volume " + quote(mount.name) + " to mount");
    }
    in_order[(fs::path(mount.path) / "").lexically_normal()] = &mount;
  }
  for (const auto& [written, mount] : in_order) {
    const fs::path path = sandbox.place(mount->path);
    // That is how a pod gets more shared memory, which a folder on a disk would not be.
    if (path == "/dev/shm" && step_.volumes.at(mount->name).kind == Volume::Kind::empty_dir) {
      continue;
    }
    fs::path source = source_of(*mount);
    if (!mount->sub_path.empty()) {
      require_below(mount->sub_path, "the subPath of " + quote(mount->name));
      source /= mount->sub_path;
      if (!fs::exists(source)) {
        fs::create_directories(source);
      }
    }
    sandbox.layout().mount(
        path, {.source = source, .kind = Layout::Kind::volume, .read_only = mount->read_only});
  }
}

fs::path Volumes::source_of(const VolumeMount& mount) {
  const Volume& volume = step_.volumes.at(mount.name);
  switch (volume.kind) {
    case Volume::Kind::lasting:
      return lasting_volume(volume.source);
    case Volume::Kind::host_folder:
      fs::create_directories(volume.source);
      return volume.source;
    case Volume::Kind::host_path:
      if (!fs::exists(volume.source)) {
        throw StepError("this host has no " + quote(volume.source) + " for the volume " +
                        quote(mount.name) + "; create it, or send the step to another worker");
      }
      return volume.source;
    default:
      break;
  }
  require_below(mount.name, "the name of a volume");
  if (volume.kind == Volume::Kind::claim) {
    return claim(mount);
  }
  fs::path folder = scratch_ / mount.name;
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::all);  // For any user of an image.
  return folder;
}

fs::path Volumes::claim(const VolumeMount& mount) {
  const fs::path claims = claims_of(step_.workflow);
  fs::create_directories(claims);
  lock_ = File::open(claims, O_RDONLY);
  ::flock(lock_.descriptor(), LOCK_SH);

  fs::path folder = claims / mount.name;
  const std::string here = home_name();
  std::set<std::string>& homes = claim_homes_[mount.name];
  for (const std::string& home : homes) {
    if (home != here) {
      throw StepError("an earlier step wrote to the claim " + quote(mount.name) +
                      " in the storage of " + quote(home.substr(0, home.find('#'))) +
                      ", which this worker does not share; keep the steps on one host, back the "
                      "claim with 'jq submit --volume', or pass the files as artifacts");
    }
    if (!fs::exists(folder)) {
      throw StepError("what earlier steps wrote to the claim " + quote(mount.name) +
                      " has been removed; run the workflow again with 'jq retry --fresh'");
    }
  }
  fs::create_directories(folder);
  if (!mount.read_only) {
    homes.insert(here);
  }
  return folder;
}

void remove_claims(std::int64_t workflow) {
  std::error_code left_to_prune;
  fs::remove_all(claims_of(workflow), left_to_prune);
}

}  // namespace jobq::step
