#pragma once

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "clients/cli/context.hpp"
#include "queue/store/runs/probes.hpp"

// What `jq stack` and `jq flame` have in common.

namespace jobq::cli {

/// `--rank` and `--local-rank`.
Options rank_options();

/// Asks about the task and rank that the arguments name, and waits for the answer. Warns of what is
/// missing from it, and throws UserError if there is none.
store::ProbeStatus run_probe(const Arguments& arguments, Context& context, ProbeKind kind);

}  // namespace jobq::cli
