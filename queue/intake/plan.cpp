#include "queue/intake/plan.hpp"

#include <format>

#include "base/text.hpp"
#include "queue/intake/data_options.hpp"
#include "queue/intake/job_parameters.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/intake/sweep.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/placeholder_syntax.hpp"

namespace jobq::intake {
namespace {

void settle_folders(TaskRequest& request, const Origin& origin) {
  TaskSpec& spec = request.spec;
  if (!spec.cwd.empty() && !spec.upload.empty()) {
    throw UsageError("--upload runs the task in a copy of its folder; leave out --cwd");
  }
  for (std::string* folder : {&spec.cwd, &spec.upload, &spec.attachment, &request.project}) {
    if (!folder->empty()) {
      *folder = absolute_path(*folder, origin);
    }
  }
}

void settle_job_parameters(TaskRequest& request, const JobDescription& job, const Origin& origin) {
  JsonValue params = JsonValue::object();
  for (const JsonValue& given : request.params.items) {
    // Null leaves a parameter to its default.
    if (job.parameter(given.key).type == ParameterType::json || !given.is(JsonValue::Kind::null)) {
      params.set(given.key, checked_parameter(job, given.key, given, origin));
    }
  }
  for (Axis& axis : request.axes) {
    std::vector<JsonValue> values;
    // An array of plain integers needs no more than its ends checked, and no list of its values.
    const JobParameter& parameter = job.parameter(axis.name);
    if (axis.values.empty() && parameter.type == ParameterType::integer &&
        parameter.choices.empty()) {
      checked_parameter(job, axis.name, axis.at(axis.size() - 1), origin);
    } else {
      for (std::size_t index = 0; index < axis.size(); ++index) {
        values.push_back(checked_parameter(job, axis.name, axis.at(index), origin));
      }
    }
    params.set(axis.name, checked_parameter(job, axis.name, axis.at(0), origin));
    axis.values = std::move(values);
  }
  complete_parameters(job, params, origin);
  request.params = std::move(params);
}

void settle_task(TaskRequest& request, JobCatalogue& catalogue, const Origin& origin) {
  TaskSpec& spec = request.spec;
  settle_program(spec.program);
  settle_folders(request, origin);
  settle_data(spec.data, origin);
  check_preload(spec);
  check_needs(spec.needs);
  check_volumes(spec);
  if (spec.limit && spec.group.empty()) {
    throw UsageError("--limit is the limit of a group; add --group NAME");
  }
  if (!spec.program.job.empty()) {
    const JobDescription& job = catalogue.find(spec.program.job);
    check_job_suits_image(spec.program, job.command);
    settle_job_parameters(request, job, origin);
    if (!spec.retention.keep) {
      spec.retention.keep = job.keep;
    }
  }
}

}  // namespace

void settle(TaskRequest& request, JobCatalogue& catalogue, const Origin& origin) {
  if (request.sweep.items.empty()) {
    settle_task(request, catalogue, origin);
  } else {
    settle_sweep(request, catalogue, origin, [&] { settle_task(request, catalogue, origin); });
  }
}

void for_each_task(TaskRequest& request, const std::function<void(TaskSpec&)>& visit) {
  TaskSpec& spec = request.spec;
  const std::string name = spec.name;
  const std::string key = spec.key;
  const std::string image = spec.program.image;
  const std::vector<Dependency> dependencies = spec.dependencies;
  for_each_point(request.axes, request.params, [&] {
    spec.program.params.clear();
    request.params.dump_to(spec.program.params);
    spec.name = with_parameters(name, request.params);
    spec.key = with_parameters(key, request.params);
    if (!image.empty()) {
      spec.program.image = checked_image(with_parameters(image, request.params));
    }
    spec.dependencies = dependencies;
    for (Dependency& dependency : spec.dependencies) {
      if (auto* other = std::get_if<std::string>(&dependency.on)) {
        *other = with_parameters(*other, request.params);
      }
    }
    visit(spec);
  });
}

std::string with_parameters(std::string_view text, const JsonValue& params) {
  std::size_t bytes = 0;
  return replace_braces(text, [&](std::string_view name) -> std::optional<std::string> {
    const JsonValue* value = params.find(name);
    if (value == nullptr) {
      return std::nullopt;
    }
    std::string word = value->word();
    bytes += word.size();
    if (bytes > limits::name_bytes) {
      throw UsageError(std::format(
          "with its parameters, {} is over the limit of {} bytes; leave the long ones out of it",
          quote(text), limits::name_bytes));
    }
    return word;
  });
}

}  // namespace jobq::intake
