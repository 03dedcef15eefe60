#pragma once

#include <string>
#include <vector>

#include "queue/storage/storage.hpp"

// What the queue has refused, or never received, is the only copy. It is linked into refused/, from
// which jobq removes nothing.

namespace jobq::workers {

/// Lists what the output held when an attempt began on this host.
fs::path baseline_of(const storage::Storage& mirror, const RunId& run);

/// Says that the attempt's output has been sent or kept.
void mark_as_settled(const storage::Storage& mirror, const RunId& run);

fs::path kept_path(const storage::Storage& mirror, const RunId& run, const std::string& path);
/// The end of a message.
std::string say_where_kept(const fs::path& kept);

/// Keeps the folder `path`. Returns the end of a message that says where; empty if it has nothing.
std::string keep_on_host(const storage::Storage& mirror, const RunId& run, const std::string& path);

/// Keeps the files of the task's attempts, other than `open_attempt`, that began here and were
/// never settled, as after their worker was given up. Returns a message for each folder.
std::vector<std::string> keep_unsettled(const storage::Storage& mirror, TaskId task,
                                        int open_attempt);

}  // namespace jobq::workers
