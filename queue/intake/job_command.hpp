#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"

namespace jobq::intake {

struct JobCommand {
  std::vector<std::string> words;
  /// If not, braces in the first word belong to the folder where the program was found.
  bool has_placeholder_in_program = false;
  bool is_warm = false;
};

/// The command that runs the registered job `name` on this host, going by the jobs.d folders of
/// `environment`. Throws UserError if there is no such job.
JobCommand job_command(std::string_view name, const Environment& environment);

}  // namespace jobq::intake
