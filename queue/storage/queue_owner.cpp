#include "queue/storage/queue_owner.hpp"

#include <system_error>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::storage {
namespace {

/// Follows the name. Whoever has that disk is the same host, under whatever new name.
constexpr const char* own_disk_mark = "\nown disk\n";

void record_owner(const QueuePaths& paths, const std::string& host) {
  // A link is made whole or not at all, and never replaces a rival's, on NFS too.
  create_folders_durably(paths.local(), 0700);
  const fs::path draft = paths.local() / random_name();
  replace_file(draft, host);
  std::error_code failed;
  fs::create_hard_link(draft, paths.owner(), failed);
  if (failed && !fs::exists(paths.owner())) {
    fs::rename(draft, paths.owner());  // This file system has no hard links.
  }
  remove_tree(draft);
}

}  // namespace

void require_ownership(const QueuePaths& paths, const std::string& host, bool is_on_network) {
  if (std::error_code unreadable; !fs::exists(paths.owner(), unreadable)) {
    if (!is_on_network) {
      return;
    }
    record_owner(paths, host);
  }
  const std::string record = read_file(paths.owner()).value_or(host);
  const std::string owner = first_line(record);
  if (owner != host && (is_on_network || !record.ends_with(own_disk_mark))) {
    throw UsageError("the queue '" + paths.database().string() +
                     "' is shared over a network file system and belongs to the host " + owner +
                     "; opening it from " + host + " would corrupt it. Use the address ssh://" +
                     owner + paths.database().string() + ", or, if " + owner +
                     " will never use it again, remove '" + paths.owner().string() + "'");
  }
}

void mark_as_on_own_disk(const QueuePaths& paths, const std::string& host) {
  try {
    if (const std::string record = host + own_disk_mark; read_file(paths.owner()) != record) {
      replace_file(paths.owner(), record);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a full disk must be usable.
  }
}

}  // namespace jobq::storage
