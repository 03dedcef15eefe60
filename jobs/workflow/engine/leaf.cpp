#include "jobs/workflow/engine/leaf.hpp"

#include <charconv>

#include <jobq/task.hpp>

#include "base/text.hpp"
#include "jobs/workflow/engine/placement.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/amounts.hpp"

namespace jobq::workflow {
namespace {

std::vector<std::string> words_of(const Node& list, const Scope& scope) {
  std::vector<std::string> words;
  words.reserve(list.items.size());
  for (const Node& word : list.items) {
    words.push_back(scope.fill(word));
  }
  return words;
}

step::Container container_of(const Node& node, const Scope& scope) {
  step::Container container{.image = scope.fill(node["image"]),
                            .command = words_of(node["command"], scope),
                            .args = words_of(node["args"], scope),
                            .working_dir = scope.fill(node["workingDir"])};
  if (node["source"]) {
    container.source = scope.fill(node["source"]);
  }
  for (const Node& variable : node["env"].items) {
    container.env.emplace_back(scope.fill(variable["name"]), scope.fill(variable["value"]));
  }
  for (const Node& mount : node["volumeMounts"].items) {
    container.mounts.push_back({scope.fill(mount["name"]), scope.fill(mount["mountPath"]),
                                scope.fill(mount["subPath"]), mount["readOnly"].is_true()});
  }
  return container;
}

step::Sidecar sidecar_of(const Node& node, const Scope& scope) {
  step::Sidecar sidecar{.name = node["name"].text, .container = container_of(node, scope)};
  for (const Node& port : node["ports"].items) {
    const std::int64_t number = whole_number(port["containerPort"], scope, 1, 65535).value();
    sidecar.ports.push_back({scope.fill(port["name"]), static_cast<int>(number)});
  }
  return sidecar;
}

/// Octal after a leading 0 or 0o, as YAML has it.
int mode_of(const Node& field) {
  std::string_view digits = field.text;
  const int base = digits.starts_with('0') ? 8 : 10;
  digits.remove_prefix(digits.starts_with("0o") ? 2 : 0);
  int mode = -1;
  const char* const end = std::to_address(digits.end());
  if (std::from_chars(std::to_address(digits.begin()), end, mode, base).ptr != end || mode < 0 ||
      mode > 0777) {
    throw Error("'mode' is " + quote(field.text) + ", but must be from 0 to 0777", field.line);
  }
  return mode;
}

step::InputArtifact input_of(const Node& node, const Scope& scope) {
  step::InputArtifact input{.name = node["name"].text,
                            .path = scope.fill(node["path"]),
                            .optional = node["optional"].is_true()};
  for (const Node& archive : node["archive"].items) {
    input.archive = archive.key;
  }
  if (node["mode"]) {
    input.mode = mode_of(node["mode"]);
  }
  const std::string variable = "inputs.artifacts." + input.name;
  if (input.optional && !scope.outer->artifacts.contains(variable)) {
    return input;
  }
  const Source source = at_line(node.line, [&] { return scope.artifact(variable); });
  input.raw = source.raw;
  input.remote = source.remote;
  if (source.is_in_task()) {
    input.from = step::Artifact{source.task, source.path};
  }
  return input;
}

Scope with_own_variables(const Template& leaf, const std::string& name, const Scope& outer) {
  Scope scope{.outer = &outer};
  scope.values["node.name"] = name;
  scope.values["pod.name"] =
      outer.value("workflow.name") + "-" + leaf.name + "-" + std::to_string(task::id().value_or(0));
  const auto add_paths = [&](const std::string& side, const std::string& kind) {
    for (const Node& item : leaf.node[side][kind].items) {
      const Node& path = item["path"] ? item["path"] : item["valueFrom"]["path"];
      scope.values[side + "." + kind + "." + item["name"].text + ".path"] = scope.fill(path);
    }
  };
  add_paths("inputs", "artifacts");
  add_paths("outputs", "artifacts");
  add_paths("outputs", "parameters");
  return scope;
}

/// Returns the output parameters whose `value` the file gives.
Texts add_outputs(step::Step& step, const Node& outputs, const Scope& scope) {
  for (const Node& output : outputs["artifacts"].items) {
    step.artifacts.push_back({output["name"].text, scope.fill(output["path"]),
                              output["optional"].is_true(),
                              output["s3"] ? remote_of(output, scope) : ""});
  }
  Texts given;
  for (const Node& output : outputs["parameters"].items) {
    if (const Node& source = output["valueFrom"]) {
      step.parameters.push_back(
          {output["name"].text, scope.fill(source["path"]),
           source["default"] ? std::optional(scope.fill(source["default"])) : std::nullopt});
    } else {
      given[output["name"].text] = scope.fill(output["value"]);
    }
  }
  return given;
}

}  // namespace

std::optional<Ending> run_leaf(const Workflow& workflow, const Run& run, const Call& call,
                               const Scope& template_scope) {
  const Template& leaf = workflow.find(call.template_name);
  const std::string& name = call.path.empty() ? leaf.name : call.path;
  const Scope scope = with_own_variables(leaf, name, template_scope);
  step::Step step{.workflow = run.id,
                  .name = name,
                  .main = container_of(leaf.body(), scope),
                  .volumes = volumes_of(workflow, run, leaf, scope),
                  .claim_homes = call.claim_homes,
                  .keeps_metrics = leaf.gives_metrics};
  for (const Node& sidecar : leaf.node["sidecars"].items) {
    step.sidecars.push_back(sidecar_of(sidecar, scope));
  }
  for (const Node& input : leaf.node["inputs"]["artifacts"].items) {
    step.inputs.push_back(input_of(input, scope));
  }
  Texts given = add_outputs(step, leaf.node["outputs"], scope);

  const step::Outcome outcome = step::run(step);
  if (outcome.stopped) {
    return std::nullopt;
  }
  Ending ending{.phase = outcome.exit_code == 0 ? Phase::succeeded : Phase::failed,
                .exit_code = outcome.exit_code,
                .parameters = outcome.parameters,
                .metrics = outcome.metrics,
                .claim_homes = outcome.claim_homes};
  ending.parameters.merge(given);
  for (const auto& [artifact_name, artifact] : outcome.artifacts) {
    ending.artifacts[artifact_name] = artifact.path;
  }
  // A short one is worth showing. A long one that nothing asks for is in the log.
  constexpr std::size_t short_result = 256;
  if (!outcome.result.empty() && (leaf.gives_result || outcome.result.size() <= short_result)) {
    ending.result = outcome.result;
  }
  if (!outcome.copy_error.empty()) {
    task::result({{"copy_error", outcome.copy_error}});
  }
  return ending;
}

}  // namespace jobq::workflow
