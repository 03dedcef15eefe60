#include "workers/run/staged_checkpoint.hpp"

#include <algorithm>
#include <system_error>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/read_only.hpp"
#include "base/text.hpp"
#include "queue/storage/follow_links.hpp"

namespace jobq::workers {
namespace {

void refuse_if_precious(const fs::path& staged, const storage::Storage& storage, const RunId& run,
                        std::vector<fs::path> precious) {
  const fs::path output = storage.resolve(storage::Storage::output(run.task));
  precious.push_back(output);
  const bool is_runs_own =
      real_path_contains(storage.resolve(storage::Storage::staging(run)), staged) ||
      real_path_contains(output, staged) ||
      real_path_contains(storage.resolve(storage::Storage::work(run.task)), staged);
  if ((real_path_contains(storage.folder(), staged) && !is_runs_own) ||
      std::ranges::any_of(precious,
                          [&](const fs::path& path) { return real_path_contains(staged, path); })) {
    throw UserError(quote(staged.string()) +
                    " cannot be given away; stage a copy in a new folder under $JQ_STAGING");
  }
}

/// Closing the database would drop this process's locks on it, so nothing `precious` is opened.
void replace_links(const fs::path& folder, const fs::path& staging,
                   const std::vector<fs::path>& precious) {
  const auto refuse_precious = [&](const fs::path& source) {
    if (std::ranges::any_of(
            precious, [&](const fs::path& path) { return real_path_contains(source, path); })) {
      throw UserError("a link in it leads to " + quote(fs::canonical(source).string()) +
                      ", which holds the queue or the task's whole folder; remove the link");
    }
  };
  std::vector<fs::path> links;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink()) {
      links.push_back(entry.path());
    }
  }
  for (const fs::path& link : links) {
    fs::create_directories(staging);
    const fs::path aside = staging / random_name();
    // As `last.ckpt` beside the newest, which need not take its room twice.
    std::error_code not_linked = std::make_error_code(std::errc::operation_not_supported);
    if (fs::is_regular_file(link) && real_path_contains(folder, link)) {
      fs::create_hard_link(fs::canonical(link), aside, not_linked);
    }
    if (not_linked) {
      storage::copy_following_links(link, aside, refuse_precious);
    }
    if (!fs::is_regular_file(aside)) {
      fs::remove(link);
    }
    if (fs::exists(aside)) {
      fs::rename(aside, link);
    }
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

void take_over_checkpoint(const fs::path& staged, const storage::Storage& storage, const RunId& run,
                          const std::string& relative, const std::vector<fs::path>& precious) {
  const fs::path target = storage.resolve(relative);
  const fs::path staging = storage.resolve(storage::Storage::staging(run));
  storage.require_present();
  if (!fs::exists(target)) {
    if (!fs::exists(staged)) {
      throw UserError(quote(staged.string()) + " does not exist; write it before announcing it");
    }
    const fs::path real = fs::canonical(staged);
    refuse_if_precious(real, storage, run, precious);
    create_folders_durably(target.parent_path());
    if (fs::is_directory(real)) {
      make_writable(real);  // It may be a copy of the last one, modes and all.
      replace_links(real, staging, precious);
      move_folder(real, target);
    } else {
      move_file(real, target, staging);
    }
  }
  make_files_read_only(target);
  // The task may have made these two folders itself, without syncing them.
  sync_path(target.parent_path());
  sync_path(target.parent_path().parent_path());
}

void skip_checkpoint(const fs::path& folder) {
  // Aside first: half a checkpoint under its own name would pass for the whole.
  const fs::path aside = fs::path(folder).concat(".skipped");
  std::error_code swept;
  fs::rename(folder, aside, swept);
  if (!swept) {
    fs::create_symlink("skipped", folder, swept);
    remove_tree(aside);
  }
}

bool was_checkpoint_skipped(const fs::path& folder) {
  std::error_code missing;
  return fs::is_symlink(folder, missing);
}

}  // namespace jobq::workers
