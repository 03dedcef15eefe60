#pragma once

#include <string_view>

#include "queue/intake/job_description.hpp"
#include "queue/model/task_spec.hpp"

// Checks a task's parameters against its job's description. All throw UsageError.

namespace jobq::intake {

/// `value` in the parameter's type, if it is within its choices and bounds. Paths stay as written.
JsonValue typed_value(const JobParameter& parameter, const JsonValue& value);

/// What a task stores for the parameter `name`: typed, and absolute if it is a path. A value that
/// is one whole `{jq.…}` passes, since it is known only when the task starts.
JsonValue checked_parameter(const JobDescription& job, std::string_view name,
                            const JsonValue& value, const Origin& origin);

/// Whether a task may not have both.
bool are_exclusive(const JobDescription& job, std::string_view one, std::string_view other);

/// Refuses `params` if it lacks a required one or has two that exclude each other; adds defaults.
void complete_parameters(const JobDescription& job, JsonValue& params, const Origin& origin);

}  // namespace jobq::intake
