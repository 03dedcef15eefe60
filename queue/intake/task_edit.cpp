#include "queue/intake/task_edit.hpp"

#include "queue/intake/job_parameters.hpp"
#include "queue/intake/plan.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/text.hpp"

namespace jobq {
namespace {

bool remove_entry(std::string_view option, const std::string& key, TaskSpec& spec,
                  JsonValue& params) {
  if (option == "param") {
    std::erase_if(params.items, [&](const JsonValue& member) { return member.key == key; });
  } else if (option == "tag") {
    spec.tags.erase(key);
  } else if (option == "env") {
    spec.env.erase(key);
  } else if (option == "label") {
    spec.needs.labels.erase(key);
  } else if (option == "volume") {
    spec.needs.volumes.erase(key);
  } else {
    return false;
  }
  return true;
}

bool remove_setting(std::string_view option, TaskSpec& spec) {
  if (option == "name") {
    spec.name.clear();
  } else if (option == "timeout") {
    spec.policy.timeout.reset();
  } else if (option == "memory") {
    spec.needs.memory = 0;
  } else if (option == "gpu-type") {
    spec.needs.gpu_type.clear();
  } else if (option == "keep") {
    spec.retention.keep.reset();
  } else if (option == "best") {
    spec.retention.best.reset();
  } else {
    return false;
  }
  return true;
}

void remove(const std::string& what, TaskSpec& spec, JsonValue& params) {
  const std::size_t equals = what.find('=');
  const bool is_known =
      equals == std::string::npos
          ? remove_setting(what, spec)
          : remove_entry(what.substr(0, equals), what.substr(equals + 1), spec, params);
  if (!is_known) {
    throw UsageError("cannot unset " + quote(what) +
                     "; write name, timeout, memory, gpu-type, keep or best, or one of param=KEY, "
                     "tag=KEY, env=KEY, label=KEY and volume=NAME");
  }
}

}  // namespace

TaskEdit::TaskEdit(std::vector<OptionValue> values, std::vector<std::string> unset,
                   std::vector<std::string> command, const Origin& origin)
    : values_(std::move(values)), unset_(std::move(unset)), origin_(origin), catalogue_(origin) {
  TaskRequest trial = request_from(values_);
  for (const std::string& what : unset_) {
    remove(what, trial.spec, trial.params);
  }
  program_ = {.command = std::move(command), .shell = trial.spec.program.shell};
  if (!program_.command.empty()) {
    settle_program(program_);
  } else if (program_.shell) {
    throw UsageError("--shell says how to read a new command; add --command");
  }
}

void TaskEdit::apply(TaskSpec& spec) {
  const TaskSpec before = spec;
  JsonValue params = parse_json(spec.program.params);
  for (const std::string& what : unset_) {
    remove(what, spec, params);
  }
  const TaskRequest request = request_from(values_, spec);
  spec = request.spec;

  if (!program_.command.empty()) {
    if (!spec.program.job.empty()) {
      throw UsageError("it is a job, and has no command to replace; enqueue a new task");
    }
    spec.program = program_;
  }
  if (!request.params.items.empty() || params.dump() != before.program.params) {
    set_parameters(spec.program.job, request.params, params);
  }
  spec.program.params = params.dump();
  if (spec.name != before.name) {
    spec.name = with_parameters(spec.name, params);
  }
  if (spec.cwd != before.cwd) {
    spec.cwd = absolute_path(spec.cwd, origin_);
  }
  if (spec.needs.gpu_millis == 0 && before.needs.gpu_millis > 0) {
    spec.needs.gpu_type.clear();
  }
  check_needs(spec.needs);
  check_size(spec);
}

void TaskEdit::set_parameters(const std::string& job_name, const JsonValue& given,
                              JsonValue& params) {
  if (job_name.empty()) {
    for (const JsonValue& value : given.items) {
      params.set(value.key, value);
    }
    return;
  }
  const JobDescription& job = catalogue_.find(job_name);
  for (const JsonValue& value : given.items) {
    // Setting steps takes the place of epochs.
    std::erase_if(params.items, [&](const JsonValue& old) {
      return are_exclusive(job, value.key, old.key) && !given.find(old.key);
    });
    params.set(value.key, checked_parameter(job, value.key, value, origin_));
  }
  complete_parameters(job, params, origin_);
}

}  // namespace jobq
