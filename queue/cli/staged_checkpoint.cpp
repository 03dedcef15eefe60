#include "queue/cli/staged_checkpoint.hpp"

#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"

namespace jobq {

StagedCheckpoint::StagedCheckpoint(const fs::path& staging)
    : folder_(fs::absolute(staging) / random_name()) {
  fs::create_directories(folder_);
}

StagedCheckpoint::~StagedCheckpoint() {
  if (!is_handed_over_) {
    remove_tree(folder_);
  }
}

void StagedCheckpoint::copy(const fs::path& source) const {
  const auto refusal = [&](const std::string& reason) {
    return UsageError("cannot save " + quote(source.native()) + " as a checkpoint: " + reason);
  };
  if (fs::is_regular_file(source)) {
    fs::copy_file(source, folder_ / source.filename());
    return;
  }
  if (!fs::is_directory(source)) {
    throw refusal("there is no such file or folder");
  }
  const auto refuse_if_above_staging = [&](const fs::path& folder) {
    if (*fs::relative(folder_, folder).begin() != "..") {
      throw refusal("the queue's own storage is inside it; name a smaller folder");
    }
  };
  refuse_if_above_staging(source);
  // Not fs::copy, which would make a read-only folder before filling it.
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(source, fs::directory_options::follow_directory_symlink)) {
    const fs::path target = folder_ / entry.path().lexically_relative(source);
    if (entry.is_directory()) {
      refuse_if_above_staging(entry.path());
      if (entry.is_symlink() &&
          *fs::relative(entry.path().parent_path(), entry.path()).begin() != "..") {
        throw refusal("the link " + quote(entry.path().native()) + " leads in a circle; remove it");
      }
      fs::create_directory(target);
    } else if (entry.is_regular_file()) {
      fs::copy_file(entry.path(), target);
    }
  }
}

}  // namespace jobq
