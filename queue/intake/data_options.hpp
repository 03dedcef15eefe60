#pragma once

#include <set>
#include <string>

#include "queue/intake/job_description.hpp"
#include "queue/intake/task_request.hpp"

// Fills in a task's DataSets, without reading any data. All throw UsageError.

namespace jobq::intake {

/// Takes one `--data NAME=DIR`.
void add_data(DataSets& data, const JsonValue& pair);

/// Makes the paths of `--data` absolute.
void settle_data(DataSets& data, const Origin& origin);

/// Gives `data` the entries for the job's `path` parameters, in place of those that it had.
/// `space` is a sweep's, whose choices may be paths too.
void set_parameter_data(TaskSpec& spec, const JobDescription& job, const JsonValue& params,
                        const JsonValue* space = nullptr);

/// Finds what is likely a slip in the data of tasks that a user adds. It does not hold for
/// children, which also have their parent's data, and are checked on any host.
class DataCheck {
 public:
  void add(const TaskRequest& request, const Origin& origin);
  void throw_if_failed() const;

 private:
  void check_placeholders(std::string_view text, const DataSets& data);
  void check_path(const std::string& path, const Origin& origin);

  std::set<std::string> found_;
  std::string complaint_;
};

}  // namespace jobq::intake
