#include "workers/run/staged_checkpoint.hpp"

#include <algorithm>
#include <system_error>

#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"

namespace jobq {
namespace {

/// Also if they are the same.
bool holds(const fs::path& outer, const fs::path& inner) {
  const fs::path real_outer = fs::weakly_canonical(outer);
  return std::ranges::mismatch(real_outer, fs::weakly_canonical(inner)).in1 == real_outer.end();
}

void refuse_if_precious(const fs::path& staged, const Storage& storage, const RunId& run,
                        std::vector<fs::path> precious) {
  const fs::path output = storage.resolve(Storage::output(run.task));
  precious.push_back(output);
  const bool is_runs_own = holds(storage.resolve(Storage::staging(run)), staged) ||
                           holds(output, staged) ||
                           holds(storage.resolve(Storage::work(run.task)), staged);
  if ((holds(storage.folder(), staged) && !is_runs_own) ||
      std::ranges::any_of(precious, [&](const fs::path& path) { return holds(staged, path); })) {
    throw UserError(quote(staged.string()) +
                    " cannot be given away; stage a copy in a new folder under $JQ_STAGING");
  }
}

void move_folder(const fs::path& folder, const fs::path& target) {
  sync_tree(folder);
  std::error_code error;
  fs::rename(folder, target, error);
  if (error == std::errc::cross_device_link) {
    copy_tree(folder, target);
    remove_tree(folder);
  } else if (error) {
    throw fs::filesystem_error("cannot move it", folder, target, error);
  }
}

void move_file(const fs::path& file, const fs::path& target, const fs::path& staging) {
  const fs::path folder = staging / random_name();
  fs::create_directories(folder);
  std::error_code on_another_disk;
  fs::create_hard_link(file, folder / file.filename(), on_another_disk);
  if (on_another_disk) {
    fs::copy_file(file, folder / file.filename());
  }
  move_folder(folder, target);
  fs::remove(file);
}

}  // namespace

void take_over_checkpoint(const fs::path& staged, const Storage& storage, const RunId& run,
                          const std::string& relative, const std::vector<fs::path>& precious) {
  const fs::path target = storage.resolve(relative);
  if (!storage.is_present()) {
    throw UserError("the storage " + quote(storage.folder().string()) + " has gone");
  }
  if (!fs::exists(target)) {
    if (!fs::exists(staged)) {
      throw UserError(quote(staged.string()) + " does not exist; write it before announcing it");
    }
    const fs::path real = fs::canonical(staged);
    refuse_if_precious(real, storage, run, precious);
    create_folders_durably(target.parent_path());
    if (fs::is_directory(real)) {
      move_folder(real, target);
    } else {
      move_file(real, target, storage.resolve(Storage::staging(run)));
    }
  }
  // The task may have made these two folders itself, without syncing them.
  sync_path(target.parent_path());
  sync_path(target.parent_path().parent_path());
}

}  // namespace jobq
