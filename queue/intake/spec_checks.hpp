#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "queue/model/supervision.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq::intake {

/// Joins the words of a `shell` program into {"sh", "-c", script}. Throws UsageError unless
/// `program` is one job, or one command that is text.
void settle_program(Program& program);

/// Throws UsageError for what an engine would not take as an image.
std::string checked_image(const std::string& image);

/// Throws UsageError if a job with this command is one of jobq's own.
void check_job_suits_image(const Program& program, const std::vector<std::string>& job_command);

/// Throws UsageError if it has `--preload` and a command that is not Python.
void check_preload(const TaskSpec& spec);

/// Throws UsageError for needs that contradict each other.
void check_needs(const Needs& needs);

/// That no two of them have the same variable.
void check_volumes(const TaskSpec& spec);

/// Throws UsageError for what exec could never take. Returns roughly the bytes that it will store.
std::size_t check_size(const TaskSpec& spec);

/// Throws UsageError for steps that do not rise, and for what is past a limit.
void check_supervision(const Supervision& supervision);

/// What is allowed, but most likely a slip.
std::vector<std::string> doubts_about(const Program& program);

}  // namespace jobq::intake
