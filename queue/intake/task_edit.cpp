#include "queue/intake/task_edit.hpp"

#include "base/text.hpp"
#include "queue/intake/data_options.hpp"
#include "queue/intake/job_parameters.hpp"
#include "queue/intake/plan.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/intake/sweep.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {
namespace {

[[noreturn]] void refuse_to_unset(const std::string& what) {
  throw UsageError(
      "cannot unset " + quote(what) +
      "; write name, timeout, stall, preempt, preemptible, memory, gpu-type, ranks, image, keep or "
      "best, or one of param=KEY, tag=KEY, env=KEY, label=KEY and volume=NAME");
}

/// Returns how many it removed.
std::size_t remove_entry(const std::string& what, TaskSpec& spec, JsonValue& params) {
  const std::string option = what.substr(0, what.find('='));
  const std::string key = what.substr(option.size() + 1);
  if (option == "param") {
    return std::erase_if(params.items, [&](const JsonValue& member) { return member.key == key; });
  }
  if (option == "tag") {
    return spec.tags.erase(key);
  }
  if (option == "env") {
    return spec.env.erase(key);
  }
  if (option == "label") {
    return spec.needs.labels.erase(key);
  }
  if (option == "volume") {
    return spec.needs.volumes.erase(key);
  }
  refuse_to_unset(what);
}

void remove_setting(const std::string& option, TaskSpec& spec) {
  if (option == "name") {
    spec.name.clear();
  } else if (option == "timeout") {
    spec.policy.timeout.reset();
  } else if (option == "stall") {
    spec.policy.stall.reset();
  } else if (option == "preempt") {
    spec.policy.preempts = false;
  } else if (option == "preemptible") {
    spec.policy.is_preemptible = false;
  } else if (option == "memory") {
    spec.needs.memory = 0;
  } else if (option == "gpu-type") {
    spec.needs.gpu_type.clear();
  } else if (option == "ranks") {
    spec.needs.ranks = 0;
  } else if (option == "image") {
    spec.program.image.clear();
  } else if (option == "keep") {
    spec.retention.keep.reset();
  } else if (option == "best") {
    spec.retention.best.reset();
  } else {
    refuse_to_unset(option);
  }
}

}  // namespace

bool unset_option(const std::string& what, TaskSpec& spec, JsonValue& params) {
  if (what.find('=') != std::string::npos) {
    return remove_entry(what, spec, params) > 0;
  }
  remove_setting(what, spec);
  return true;
}

TaskEdit::TaskEdit(std::vector<OptionValue> values, std::vector<std::string> unset,
                   std::vector<std::string> command, const Origin& origin)
    : values_(std::move(values)),
      unset_(std::move(unset)),
      never_found_(unset_),
      origin_(origin),
      catalogue_(origin) {
  TaskRequest trial = request_from(values_);
  for (const std::string& what : unset_) {
    unset_option(what, trial.spec, trial.params);
  }
  program_ = {.command = std::move(command), .shell = trial.spec.program.shell};
  if (!program_.command.empty()) {
    settle_program(program_);
  } else if (program_.shell) {
    throw UsageError("--shell says how to read a new command; add --command");
  }
}

void TaskEdit::apply(TaskSpec& spec) {
  if (spec.needs.is_light()) {
    edit_sweep(spec, catalogue_, [this](TaskSpec& shown) { change(shown); });
  } else {
    change(spec);
  }
}

void TaskEdit::change(TaskSpec& spec) {
  const TaskSpec before = spec;
  JsonValue params = parse_json(spec.program.params);
  for (const std::string& what : unset_) {
    if (unset_option(what, spec, params)) {
      std::erase(never_found_, what);
    }
  }
  const TaskRequest request = request_from(values_, spec);
  spec = request.spec;

  if (!program_.command.empty()) {
    if (!spec.program.job.empty()) {
      throw UsageError("it is a job, and has no command to replace; enqueue a new task");
    }
    spec.program.command = program_.command;
    spec.program.shell = program_.shell;
  }
  if (spec.program.image != before.program.image && !spec.program.job.empty()) {
    check_job_suits_image(spec.program, catalogue_.find(spec.program.job).command);
  }
  if (!request.params.items.empty() || params.dump() != before.program.params) {
    set_parameters(spec.program.job, request.params, params);
  }
  spec.program.params = params.dump();
  if (const std::string& job = spec.program.job;
      !job.empty() && job != sweep_job && spec.program.params != before.program.params) {
    set_parameter_data(spec, catalogue_.find(job), params);
  }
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

std::vector<std::string> TaskEdit::doubts() const {
  std::vector<std::string> doubts = doubts_about(program_);
  for (const std::string& what : never_found_) {
    // A value, given by mistake, may be a secret.
    doubts.push_back(quote(what.substr(0, what.find('=', what.find('=') + 1))) +
                     " unset nothing; check the key, and give it without a value");
  }
  return doubts;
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

}  // namespace jobq::intake
