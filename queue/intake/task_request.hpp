#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json_value.hpp"
#include "queue/intake/grid.hpp"
#include "queue/intake/limits.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq::intake {

/// What one command line, or one line of a file, asks for. Each option has been checked alone;
/// plan.hpp checks them together and turns them into tasks.
struct TaskRequest {
  /// Its folders are as they were written, and its command is the bare words.
  TaskSpec spec;
  JsonValue params = JsonValue::object();
  std::vector<Axis> axes;
  std::int64_t upload_limit = limits::default_upload_bytes;
  /// A project's folder, whose code becomes the upload if the task's host may not have it.
  std::string project;
  /// If it has members, the rest describes each trial of a sweep with these settings.
  JsonValue sweep = JsonValue::object();
};

}  // namespace jobq::intake
