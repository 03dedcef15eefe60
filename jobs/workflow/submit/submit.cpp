#include "jobs/workflow/submit/submit.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/file/check.hpp"
#include "jobs/workflow/language/amounts.hpp"
#include "jobs/workflow/submit/outline.hpp"
#include "jobs/workflow/submit/rehearsal.hpp"

namespace jobq::workflow {
namespace {

std::string name_of_run(const Workflow& workflow, const std::string& file) {
  const Node& metadata = workflow.metadata();
  std::string name = metadata["name"] ? metadata["name"].text : metadata["generateName"].text;
  if (name.ends_with('-')) {
    name.pop_back();
  }
  name = name.empty() && file != "-" ? std::filesystem::path(file).stem().string() : name;
  return name.empty() ? "workflow" : name;
}

const Template& entrypoint_of(const Workflow& workflow, const std::string& chosen) {
  if (!chosen.empty()) {
    return workflow.find(chosen);
  }
  if (!workflow.spec()["entrypoint"]) {
    throw Error("it has no 'entrypoint'; add one, or choose a template with --entrypoint");
  }
  return workflow.find(workflow.spec()["entrypoint"]);
}

/// As on Argo, -p may also give what the file uses without declaring it.
void check_given(const Workflow& workflow, const Template& entrypoint, const Texts& given) {
  std::set<std::string> names;
  for (const Node* holder : {&workflow.spec()["arguments"], &entrypoint.node["inputs"]}) {
    for (const Node& parameter : (*holder)["parameters"].items) {
      names.insert(parameter["name"].text);
    }
  }
  constexpr std::string_view prefix = "workflow.parameters.";
  for (const auto& [variable, line] : variables_under(workflow.spec())) {
    if (variable.starts_with(prefix)) {
      names.insert(variable.substr(prefix.size()));
    }
  }
  for (const auto& [name, value] : given) {
    require_among({names.begin(), names.end()}, name, "it has no parameter");
  }
}

Texts with_defaults(const Workflow& workflow, Texts values, const std::string& pool) {
  const Node& declared = workflow.spec()["arguments"]["parameters"];
  check_names(declared);
  for (const Node& parameter : declared.items) {
    const std::string& name = parameter["name"].text;
    const Node& written = parameter["value"] ? parameter["value"] : parameter["default"];
    // Onepanel's forms leave a field empty unless it is required, and Argo wants every value.
    const bool may_lack = parameter["required"] && !parameter["required"].is_true();
    if (written.kind == Node::Kind::scalar || may_lack) {
      values.emplace(name, replace_all(written.text, "{{.DefaultNodePoolOption}}",
                                       pool.empty() ? "default" : pool));
    } else if (written) {
      values.emplace(name, Scope().fill(written));
    }
    if (!values.contains(name) || (parameter["required"].is_true() && values[name].empty())) {
      throw Error(
          "the parameter " + quote(name) + " is required; give it with -p " + name + "=VALUE",
          parameter.line);
    }
    check_enum(parameter, values[name]);
  }
  return values;
}

void check_lasting(const Workflow& workflow, const std::set<std::string>& volumes) {
  std::vector<std::string> claims = workflow.claims();
  // These are lasting already, and may be named all the same.
  workflow.spec().for_each([&](const Node& node) {
    if (node.key == "claimName") {
      claims.push_back(node.text);
    }
  });
  for (const std::string& name : volumes) {
    if (std::ranges::count(claims, name) == 0) {
      throw Error("it has no claim " + quote(name) + " for --volume to back" +
                  suggest(name, claims));
    }
  }
}

void check_spec(const Workflow& workflow, const Run& run, const Scope& globals) {
  const Node& spec = workflow.spec();
  const std::vector<std::string> names = keys_of(run.parameters);
  const std::set<std::string> given(names.begin(), names.end());
  const Node& artifacts = spec["arguments"]["artifacts"];
  check_inputs_given(workflow.find(run.entrypoint), given, artifacts, spec["entrypoint"].line);
  if (const Node& handler = spec["onExit"]) {
    check_inputs_given(workflow.find(handler), given, artifacts, handler.line);
  }
  check_templates(workflow, globals);
  check_lasting(workflow, run.volumes);
  if (const Node& chosen = spec["volumeClaimGC"]["strategy"]) {
    require_among({"OnWorkflowSuccess", "OnWorkflowCompletion"}, chosen.text,
                  "there is no strategy", chosen.line);
  }
  whole_number(spec["parallelism"], globals, 0);
  seconds(spec["activeDeadlineSeconds"], globals);
}

bool names_an_image(const Workflow& workflow) {
  return std::ranges::any_of(workflow.templates(), [](const auto& each) {
    return static_cast<bool>(each.second.body()["image"]);
  });
}

/// A workflow that is one container or script needs no other task, unless it has claims: only its
/// children tell a retry, which keeps those, from a fresh start.
Json keys_of_root(const Workflow& workflow, const Planner& planner, Call call) {
  call.on_exit = workflow.spec()["onExit"].text;
  const bool is_alone = planner.is_single(call) && !workflow.spec()["activeDeadlineSeconds"] &&
                        !workflow.spec()["volumeClaimTemplates"] &&
                        workflow.find(call.template_name).kind != Template::Kind::job;
  Json keys = is_alone ? planner.place(call) : Json::object();
  if (is_alone) {
    keys["params"]["_placed"] = true;
  }
  return keys;
}

Json answer(const Json& request) {
  const std::string text = request.at("text");
  const std::string pool = request.at("pool");
  const Workflow workflow(text);
  const std::string chosen = request.at("entrypoint");
  const Template& entrypoint = entrypoint_of(workflow, chosen);
  check_given(workflow, entrypoint, request.at("parameters"));
  const std::string name = request.at("name");
  const Run run{.file = request.at("file"),
                .name = name.empty() ? name_of_run(workflow, request.at("file")) : name,
                .entrypoint = entrypoint.name,
                .parameters = with_defaults(workflow, request.at("parameters"), pool),
                .labels = request.at("labels"),
                .volumes = request.at("volumes"),
                .created_at = seconds_now()};

  // The workflow's task does the same once it has an id.
  Run filled = run;
  check_spec(workflow, run, global_scope(workflow, run));
  fill_parameters(workflow, filled);
  const Scope globals = global_scope(workflow, filled);
  const Inputs none;
  const Planner planner(workflow, filled, globals, none);
  Rehearsal rehearsal(workflow, planner, globals);
  rehearsal.visit(top_call(workflow, filled, entrypoint.name));
  if (const Node& handler = workflow.spec()["onExit"]) {
    rehearsal.visit(top_call(workflow, filled, handler.text));
  }

  Json entry = keys_of_root(workflow, planner, top_call(workflow, filled, entrypoint.name));
  entry["job"] = job_name;
  entry["name"] = run.name;
  if (!run.parameters.empty()) {
    entry["params"]["parameters"] = hide_placeholders(run.parameters);
  }
  Run without_parameters = run;
  without_parameters.parameters.clear();
  entry["env"] = text_variables(text);
  entry["env"].update(Json(run_variables(without_parameters)));
  for (const Node& label : workflow.labels().items) {
    entry["tags"][label.key] = label.text;
  }
  // Or it would wait for a worker in a pool that none of its steps uses.
  if (pool.empty() && !rehearsal.only_pool().empty()) {
    entry["pool"] = rehearsal.only_pool();
  }
  Json steps = Json::array();
  for (const auto& [line, keys] : rehearsal.tasks()) {
    Json step = keys;
    step.emplace("job", job_name);
    steps.push_back({{"place", Error("", line).in_file(run.file)}, {"entry", step}});
  }
  return {{"entry", entry},
          {"steps", steps},
          {"graph", outline(workflow, run)},
          {"images", names_an_image(workflow)}};
}

}  // namespace

Json answer_submit(const Json& request) {
  try {
    return answer(request);
  } catch (const Error& error) {
    return {{"error", error.in_file(request.at("file"))}};
  }
}

}  // namespace jobq::workflow
