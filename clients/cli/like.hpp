#pragma once

#include <map>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "clients/cli/context.hpp"
#include "queue/intake/task_request.hpp"
#include "queue/intake/upload.hpp"

namespace jobq::cli {

/// `--like` and `--unset`.
Options like_options();

/// What a command line asks for, with or without `--like`.
struct WantedTask {
  intake::TaskRequest request;
  /// For the Submission: where relative paths start, and where jobs are found.
  Origin read_at;
  /// For `submit`: the folder and environment that the task gets.
  Origin origin;
  /// Those that are in the storage already.
  std::map<intake::UploadFolder, intake::TakenUpload> uploads;
};

/// Opens the queue only for `--like`. Throws UsageError.
WantedTask read_wanted_task(const Arguments& arguments, Context& context);

}  // namespace jobq::cli
