#pragma once

#include <vector>

#include "clients/cli/context.hpp"
#include "queue/intake/submission.hpp"

namespace jobq::cli {

/// The folder and environment of whoever gave the command. It asks git nothing.
Origin origin_of(const Context& context);

/// The text of a file of theirs. Throws UsageError.
std::string read_task_file(const std::string& file, const Context& context);

/// Checks the requests, with the uploads that have come from another host.
intake::Submission make_submission(intake::RequestSource requests, const Origin& origin,
                                   const Context& context);

/// Adds the tasks, and returns their ids once they are on disk. Warns of likely slips.
std::vector<TaskId> submit(intake::Submission& submission, Origin origin, Context& context);

/// Throws UserError, naming the tasks, if stdout fails.
void print_added(const std::vector<TaskId>& ids);

/// Warns of each of `needs` that no live worker could meet.
void warn_of_misfits(const std::vector<Needs>& needs, Context& context);

}  // namespace jobq::cli
