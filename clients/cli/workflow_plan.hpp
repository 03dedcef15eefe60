#pragma once

#include <string>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "queue/intake/task_request.hpp"

// All that jq knows of workflows: jq-workflow reads the file, and answers with ordinary entries.

namespace jobq::cli {

/// Above jq-workflow's own limit, whose message says what to do.
inline constexpr std::size_t workflow_file_bytes = 1536 * intake::limits::kibibyte;

/// The options of `jq submit` that are those of `jq enqueue`. Throws UsageError.
intake::TaskRequest read_workflow_request(const Arguments& arguments);

struct WorkflowPlan {
  struct Step {
    /// "FILE:LINE: "
    std::string place;
    JsonValue entry;
  };

  /// The task that stands for the whole workflow.
  JsonValue entry;
  /// Some that it will spawn, to be checked now.
  std::vector<Step> steps;
  std::string graph;
  bool names_images = false;
};

/// Throws UsageError, naming the line.
WorkflowPlan plan_workflow(const std::string& text, const Arguments& arguments);

}  // namespace jobq::cli
