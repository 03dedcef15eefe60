#pragma once

#include <set>
#include <string>

#include "jobs/workflow/file/workflow.hpp"
#include "jobs/workflow/language/scope.hpp"

namespace jobq::workflow {

/// Throws Error for a variable, an argument or a volume that nothing declares, for a field in a
/// template of the wrong kind, and for templates that would make steps without end. `globals` has
/// the `workflow.` variables.
void check_templates(const Workflow& workflow, const Scope& globals);

/// Throws Error unless these parameters and artifacts are all that `target` needs.
void check_inputs_given(const Template& target, const std::set<std::string>& parameters,
                        const Node& artifacts, int line);

/// Whether the file itself says what it holds, or where to fetch it.
bool has_own_source(const Node& artifact);

/// The variable of `from: "{{...}}"`. Throws Error.
std::string artifact_variable(const Node& from);

}  // namespace jobq::workflow
