#pragma once

#include <string>
#include <vector>

#include "queue/intake/job_catalogue.hpp"
#include "queue/intake/task_options.hpp"

namespace jobq::intake {

/// `what` is a word such as `timeout` or `env=NAME`. False if it names a key that is not there.
bool unset_option(const std::string& what, TaskSpec& spec, JsonValue& params);

/// What `jq edit` does to each task. Everything here throws UsageError.
class TaskEdit {
 public:
  /// `unset` has words such as `timeout` and `env=NAME`, and `command` is empty to keep the task's
  /// own. Checks what it can without a task. `origin` must outlive it.
  TaskEdit(std::vector<OptionValue> values, std::vector<std::string> unset,
           std::vector<std::string> command, const Origin& origin);

  /// Removes what is unset, then sets the rest.
  void apply(TaskSpec& spec);

  /// What was allowed but looks like a slip, going by the tasks that it has been applied to.
  [[nodiscard]] std::vector<std::string> doubts() const;

 private:
  void change(TaskSpec& spec);
  void set_parameters(const std::string& job_name, const JsonValue& given, JsonValue& params);

  std::vector<OptionValue> values_;
  std::vector<std::string> unset_;
  /// Those of `unset_` that no task has had so far.
  std::vector<std::string> never_found_;
  /// Settled, if there is a new one.
  Program program_;
  const Origin& origin_;
  JobCatalogue catalogue_;
};

}  // namespace jobq::intake
