#include "queue/intake/task_copy.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "base/text.hpp"
#include "queue/intake/job_catalogue.hpp"
#include "queue/intake/job_parameters.hpp"
#include "queue/intake/sweep.hpp"
#include "queue/intake/task_edit.hpp"
#include "queue/intake/trial_entry.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/model/placeholders.hpp"
#include "queue/model/preload.hpp"

namespace jobq::intake {
namespace {

/// Leaves the command as it would be written.
void choose_program(TaskSpec& spec, const Program& given) {
  Program& program = spec.program;
  if (given.command.empty() && (given.job.empty() || given.job == program.job)) {
    if (given.shell && !program.shell) {
      throw UsageError("--shell says how to read a new command; add one");
    }
    if (program.shell) {
      program.command = {program.command.back()};
    }
    return;
  }
  const bool is_python = !given.command.empty() && !given.shell &&
                         (names_python(given.command[0]) || given.command[0].ends_with(".py"));
  if (!is_python || !spec.attachment.empty()) {
    spec.env.erase(preload_variable);
  }
  spec.attachment.clear();
  spec.skip_code.reset();
  std::erase_if(spec.data, [](const auto& entry) { return !is_named_data(entry.first); });
  std::string image = std::move(program.image);
  program = given;
  program.image = std::move(image);
}

void unset_in_copy(const std::string& what, TaskSpec& spec, JsonValue& params) {
  if (what == "group") {
    spec.group.clear();
  } else if (what == "deadline") {
    spec.deadline.reset();
  } else if (what == "from-checkpoint") {
    spec.from_checkpoint.reset();
  } else if (what.starts_with("data=") && spec.data.erase(what.substr(what.find('=') + 1)) > 0) {
    return;
  } else if (what != "after" && !unset_option(what, spec, params)) {
    // A value, given by mistake, may be a secret.
    throw UsageError(quote(what.substr(0, what.find('=', what.find('=') + 1))) +
                     " unsets nothing; check the key, and give it without a value");
  }
}

std::vector<std::string> parameter_names(const TaskRequest& request) {
  std::vector<std::string> names;
  std::ranges::transform(request.params.items, std::back_inserter(names), &JsonValue::key);
  std::ranges::transform(request.axes, std::back_inserter(names), &Axis::name);
  return names;
}

/// Setting steps takes the place of epochs, and another job takes only the parameters that it has.
void fit_to_job(JsonValue& params, const std::vector<std::string>& given, const JobDescription& job,
                bool is_new_job) {
  std::erase_if(params.items, [&](const JsonValue& old) {
    return (is_new_job && std::ranges::count(job.params, old.key, &JobParameter::name) == 0) ||
           std::ranges::any_of(
               given, [&](const std::string& name) { return are_exclusive(job, name, old.key); });
  });
}

/// Such a copy would be recorded with a value that it never ran with.
std::vector<std::string> doubts_about_new(const std::vector<std::string>& given,
                                          const JsonValue& old_params, const TaskSpec& spec) {
  const std::string command = join(spec.program.command, " ");
  std::vector<std::string> doubts;
  for (const std::string& name : given) {
    if (old_params.find(name) == nullptr && command.find("{" + name + "}") == std::string::npos) {
      doubts.push_back(std::format(
          "the original has no parameter {}, and {}, so only a program that reads its parameters "
          "itself will see it",
          quote(name),
          spec.attachment.empty() ? "the command has no " + quote("{" + name + "}")
                                  : "its call passes no such argument"));
    }
  }
  return doubts;
}

/// The queue has only the name that `{KEY}` gave, which may now tell of the wrong value.
bool names_old_value(const std::string& name, const std::vector<std::string>& given,
                     const JsonValue& old_params) {
  return std::ranges::any_of(given, [&](const std::string& key) {
    const JsonValue* old = old_params.find(key);
    return old && !old->word().empty() && name.find(old->word()) != std::string::npos;
  });
}

TaskCopy copy_with(const TaskSpec& original, const CopyChanges& changes, const Origin& origin) {
  TaskSpec given = request_from(changes.values).spec;
  given.program.command = changes.command;
  TaskSpec spec = original;
  JsonValue params = parse_json(spec.program.params);
  for (const std::string& what : changes.unset) {
    unset_in_copy(what, spec, params);
  }
  choose_program(spec, given.program);
  if (!given.cwd.empty() || !given.upload.empty()) {
    spec.cwd = spec.upload = "";
    spec.env.erase("JQ_UPLOADED_FROM");
    std::erase_if(spec.data, [](const auto& entry) { return entry.second.starts_with(in_upload); });
  }
  TaskCopy copy{.keeps_dependencies = given.dependencies.empty() && given.after_groups.empty() &&
                                      std::ranges::count(changes.unset, "after") == 0};
  if (!copy.keeps_dependencies) {
    spec.dependencies.clear();
  }

  TaskRequest& request = copy.request = request_from(changes.values, std::move(spec));
  const std::vector<std::string> changed = parameter_names(request);
  if (const std::string& job = request.spec.program.job; job.empty()) {
    copy.doubts = doubts_about_new(changed, params, request.spec);
  } else {
    JobCatalogue catalogue(origin);
    fit_to_job(params, changed, catalogue.find(job), job != original.program.job);
  }
  if (given.name.empty() && names_old_value(request.spec.name, changed, params)) {
    copy.doubts.push_back("the name " + quote(request.spec.name) +
                          " stays as it is; --name gives another, which may hold {KEY}");
  }
  params.set_all(std::move(request.params.items));
  request.params = std::move(params);

  if (Needs& needs = request.spec.needs; needs.gpu_millis == 0 && given.needs.gpu_type.empty()) {
    needs.gpu_type.clear();
  }
  // The original may have waited for that task only to get its checkpoint.
  if (const auto seed = original.from_checkpoint; seed && seed != request.spec.from_checkpoint &&
                                                  copy.keeps_dependencies &&
                                                  !reads_inputs(request)) {
    std::erase(request.spec.dependencies, Dependency{.on = *seed});
  }
  return copy;
}

/// As in `jq edit`, parameters are the search's, and resources and limits are its trials'.
TaskCopy copy_sweep(TaskSpec sweep, const CopyChanges& changes, const Origin& origin) {
  const TaskSpec given = request_from(changes.values).spec;
  if (!changes.command.empty() || !given.program.job.empty() || given.limit ||
      !given.queue_volumes.empty() || given.env.contains(preload_variable)) {
    throw UsageError(
        "a sweep's copy keeps its trials' program, --limit, --queue-volume and --preload; "
        "to change those, use 'jq sweep'");
  }
  TaskCopy copy;
  JobCatalogue catalogue(origin);
  edit_sweep(sweep, catalogue, [&](TaskSpec& shown) {
    const JsonValue before = parse_json(shown.program.params);
    if (const JsonValue* trial = before.find("trial"); trial && trial->find("group")) {
      shown.group = trial->find("group")->text;
    }
    copy = copy_with(shown, changes, origin);
    shown = copy.request.spec;
    JsonValue settings = JsonValue::object();
    for (JsonValue& value : copy.request.params.items) {
      if (value.key == "trial") {
        set_relations(value, shown);
      }
      settings.set(value.key,
                   checked_parameter(catalogue.find(sweep_job), value.key, value, origin));
    }
    shown.program.params = settings.dump();
    shown.group.clear();
  });
  copy.request.params = parse_json(sweep.program.params);
  copy.request.spec = std::move(sweep);
  return copy;
}

}  // namespace

TaskCopy copy_task(const TaskSpec& original, const CopyChanges& changes, const Origin& origin) {
  return original.needs.is_light() ? copy_sweep(original, changes, origin)
                                   : copy_with(original, changes, origin);
}

bool reads_inputs(const TaskRequest& request) {
  const Program& program = request.spec.program;
  return !program.job.empty() || !request.spec.attachment.empty() ||
         !input_names_used({.command = program.command, .params = request.params.dump()}).empty();
}

}  // namespace jobq::intake
