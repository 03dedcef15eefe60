#include "clients/cli/workflow_plan.hpp"

#include <algorithm>

#include "base/capture.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "queue/intake/values.hpp"

namespace jobq::cli {
namespace {

JsonValue checked_string(const std::string& text) {
  intake::check_text(text);
  return JsonValue::string(text);
}

JsonValue object_of(const Labels& pairs) {
  JsonValue object = JsonValue::object();
  for (const auto& [key, value] : pairs) {
    object.set(intake::checked_name(key), checked_string(value));
  }
  return object;
}

}  // namespace

intake::TaskRequest read_workflow_request(const Arguments& arguments) {
  Arguments of_task{.options = arguments.options};
  std::erase_if(of_task.options, [](const Arguments::Given& given) {
    return given.name == "param" || given.name == "volume";
  });
  return read_task_request(of_task);
}

WorkflowPlan plan_workflow(const std::string& text, const Arguments& arguments) {
  const std::string& path = arguments.operands.at(0);
  const std::string file = is_utf8(path) ? path : quote(path);
  JsonValue request = JsonValue::object();
  request.set("file", JsonValue::string(file));
  request.set("text", JsonValue::string(text));
  for (const char* option : {"name", "entrypoint", "pool"}) {
    request.set(option, checked_string(arguments.text(option)));
  }
  request.set("parameters", object_of(arguments.pairs("param")));
  request.set("labels", object_of(arguments.pairs("label")));
  std::vector<JsonValue> volumes;
  std::ranges::transform(arguments.values("volume"), std::back_inserter(volumes), checked_string);
  request.set("volumes", JsonValue::array(std::move(volumes)));

  const Captured planner =
      capture({bin_folder() / "jq-workflow", "plan"}, std::chrono::minutes(5), request.dump());
  if (!planner.succeeded) {
    throw UserError(planner.complaint);
  }
  const JsonValue answer = parse_json(planner.output);
  if (const JsonValue* error = answer.find("error")) {
    throw UsageError(error->text);
  }
  WorkflowPlan plan{.entry = *answer.find("entry"),
                    .graph = answer.find("graph")->text,
                    .names_images = answer.find("images")->text == "true"};
  for (const JsonValue& step : answer.find("steps")->items) {
    plan.steps.push_back({step.find("place")->text, *step.find("entry")});
  }
  return plan;
}

}  // namespace jobq::cli
