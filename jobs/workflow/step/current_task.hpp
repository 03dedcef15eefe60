// What the worker has given the task that runs a step.
#pragma once

#include <string>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::step {

/// Empty if it is unset.
std::string variable(const std::string& name);

/// Throws StepError if the variable is unset.
fs::path protocol_path(const std::string& name);

/// For the commands that the worker's owner named. They have their own PATH and credentials.
Environment worker_environment();

/// In the log and in the `events` view.
void tell(const std::string& text);

}  // namespace jobq::step
