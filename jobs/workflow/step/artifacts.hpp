#pragma once

#include "jobs/workflow/step/sandbox.hpp"

namespace jobq::step {

/// Gives the program a copy, so that nothing that it does reaches the stored artifact. What
/// comes from a server passes through the folder `scratch`.
void give_input(const InputArtifact& input, Sandbox& sandbox, const fs::path& scratch);

/// Stores what the program left, in place of an earlier attempt's. Nullopt if it left nothing.
std::optional<Artifact> keep_output(const OutputArtifact& output, Sandbox& sandbox);

/// Runs the worker's `--copy-command` on the step's artifacts. Returns why that failed, if it did.
std::string copy_outputs_on(const Step& step, Children& children, const fs::path& log);

}  // namespace jobq::step
