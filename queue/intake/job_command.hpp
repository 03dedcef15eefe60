#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "queue/model/environment.hpp"

namespace jobq {

/// The command that runs the registered job `name` on this host, going by the jobs.d folders of
/// `environment`. Throws UserError if there is no such job.
std::vector<std::string> job_command(std::string_view name, const Environment& environment);

}  // namespace jobq
