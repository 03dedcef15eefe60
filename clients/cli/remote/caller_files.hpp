#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/command_line/arguments.hpp"
#include "queue/intake/upload_listing.hpp"

namespace jobq::cli::remote {

/// What a command that adds tasks needs from the caller's host. The caller works it out, so the
/// queue's host cannot ask for any other file.
struct CallerFiles {
  /// What `--from` names, or the workflow.
  std::string text;
  /// The size limit of each `--upload`, by its folder as it was written.
  std::map<intake::UploadFolder, std::int64_t> uploads;

  /// Throws UsageError.
  static CallerFiles of(const std::string& command, const Arguments& arguments);
};

}  // namespace jobq::cli::remote
