#pragma once

#include <vector>

#include "queue/storage/storage.hpp"

namespace jobq::workers {

/// Syncs what a task staged, a folder or a file, and moves it to the folder `relative` in storage,
/// where it is read-only and has copies in place of links. Does no harm if that was done before. A
/// crash leaves all of it there or none.
///
/// Taking it over removes it, so this refuses, with a UserError, a path that holds any of
/// `precious`, and one in storage that is not in the run's own staging, output or working folder.
void take_over_checkpoint(const fs::path& staged, const storage::Storage& storage, const RunId& run,
                          const std::string& relative, const std::vector<fs::path>& precious);

/// Removes one that was taken over, and leaves a link to nothing in its place. A worker that reads
/// the events again would otherwise take whatever has the staged name by then.
void skip_checkpoint(const fs::path& folder);
bool was_checkpoint_skipped(const fs::path& folder);

}  // namespace jobq::workers
