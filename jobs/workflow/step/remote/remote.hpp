// Artifacts on servers. `scratch` is a folder for their use, and all of it throws StepError.
#pragma once

#include <optional>

#include "base/file.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {

/// Returns where it lies, unpacked. Nullopt if it is optional, and the server does not have it.
std::optional<fs::path> fetch_remote(const InputArtifact& input, const fs::path& scratch);

/// Finds a missing secret or program before the step has spent its hours.
void check_destination(const OutputArtifact& output, const fs::path& scratch);

void send_remote(const OutputArtifact& output, const fs::path& stored, const fs::path& scratch);

}  // namespace jobq::step
