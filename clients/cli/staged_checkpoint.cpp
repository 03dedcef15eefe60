#include "clients/cli/staged_checkpoint.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/storage/follow_links.hpp"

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
  try {
    if (!fs::is_regular_file(source) && !fs::is_directory(source)) {
      throw UsageError("there is no such file or folder");
    }
    copy_following_links(source, fs::is_directory(source) ? folder_ : folder_ / source.filename());
  } catch (const UsageError& error) {
    throw UsageError("cannot save " + quote(source.native()) + " as a checkpoint: " + error.what());
  }
}

}  // namespace jobq
