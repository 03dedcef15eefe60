#include "queue/files/queue_owner.hpp"

#include <system_error>

#include "queue/model/errors.hpp"

namespace jobq {

void require_ownership(const QueuePaths& paths, const std::string& host) {
  if (!fs::exists(paths.owner())) {
    // A link is made whole or not at all, and never replaces a rival's, on NFS too.
    create_folders_durably(paths.local(), 0700);
    const fs::path claim = paths.local() / random_name();
    replace_file(claim, host);
    std::error_code failed;
    fs::create_hard_link(claim, paths.owner(), failed);
    if (failed && !fs::exists(paths.owner())) {
      fs::rename(claim, paths.owner());  // This file system has no hard links.
    }
    remove_tree(claim);
  }
  const std::string owner = read_file(paths.owner()).value_or(host);
  if (owner != host) {
    throw UsageError("the queue '" + paths.database().string() +
                     "' is on a network file system and belongs to the host " + owner +
                     "; opening it from " + host + " would corrupt it. Use the address ssh://" +
                     owner + paths.database().string() + ", or, if " + owner +
                     " will never use it again, remove '" + paths.owner().string() + "'");
  }
}

}  // namespace jobq
