#pragma once

#include <functional>

#include "queue/intake/job_catalogue.hpp"
#include "queue/intake/task_request.hpp"

// A sweep is asked for as its trial, with the settings of the search in TaskRequest::sweep. It
// becomes a light task of the job `sweep`, whose parameter `trial` is an entry for `spawn`.

namespace jobq::intake {

inline constexpr std::string_view sweep_job = "sweep";

/// Checks and completes the settings, and checks the trial's parameters with each end of the space.
/// `settle_trial` settles the rest of the request. Throws UsageError.
void settle_sweep(TaskRequest& request, JobCatalogue& catalogue, const Origin& origin,
                  const std::function<void()>& settle_trial);

/// The task that searches, for a settled trial.
TaskSpec sweep_over(const TaskSpec& trial, JsonValue settings);

/// Shows `edit` a sweep with its trials' resources and limits in place of its own, and checks the
/// outcome. Throws UsageError.
void edit_sweep(TaskSpec& sweep, JobCatalogue& catalogue,
                const std::function<void(TaskSpec&)>& edit);

}  // namespace jobq::intake
