#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "queue/intake/job_catalogue.hpp"
#include "queue/intake/task_request.hpp"

namespace jobq::intake {

/// Checks a request's options together, and against its job. Afterwards its folders are absolute,
/// its command is ready to run, and its parameters are typed and complete. Throws UsageError.
void settle(TaskRequest& request, JobCatalogue& catalogue, const Origin& origin);

/// Calls `visit` with each task of a settled request, which is used up. The spec is the same object
/// each time, and what `visit` changes in it stays changed, but for its dependencies.
void for_each_task(TaskRequest& request, const std::function<void(TaskSpec&)>& visit);

/// A name or a key, with each `{KEY}` of `params` replaced. Throws UsageError if that is too long.
std::string with_parameters(std::string_view text, const JsonValue& params);

}  // namespace jobq::intake
