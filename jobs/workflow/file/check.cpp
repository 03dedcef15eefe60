#include "jobs/workflow/file/check.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/file/check_variables.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

using Kind = Template::Kind;
using Words = std::initializer_list<const char*>;

void forbid(const Node& holder, Words fields, const std::string& where) {
  for (const char* field : fields) {
    if (const Node& given = holder[field]) {
      throw Error(quote(field) + " has no meaning in " + where + "; remove it", given.line);
    }
  }
}

void require_one(const Node& holder, Words fields) {
  if (std::ranges::count_if(fields, [&](auto field) { return static_cast<bool>(holder[field]); }) !=
      1) {
    throw Error("this needs " + std::string(fields.size() > 1 ? "exactly one of " : "") +
                    join({fields.begin(), fields.end()}, ", "),
                holder.line);
  }
}

void check_outputs(const Template& checked) {
  const std::string where = checked.has_steps() ? "a template with steps" : "a container or script";
  for (const Node& output : checked.node["outputs"]["parameters"].items) {
    require_one(output, {"value", "valueFrom"});
    if (const Node& source = output["valueFrom"]; source && checked.has_steps()) {
      forbid(source, {"path"}, where);
      require_one(source, {"parameter", "expression"});
    } else if (source) {
      forbid(source, {"parameter", "expression"}, where);
      require_one(source, {"path"});
    }
  }
  for (const Node& output : checked.node["outputs"]["artifacts"].items) {
    if (checked.has_steps()) {
      forbid(output, {"s3"}, where);
      require_one(output, {"from"});
    } else {
      forbid(output, {"from", "subPath"}, where);
      if (const Node& zip = output["archive"]["zip"]; zip && output["s3"]) {
        throw Error("an output cannot be sent as a 'zip'; use 'tar' or 'none'", zip.line);
      }
      require_one(output, {"path"});
    }
  }
}

void check_mounts(const Node& container, const std::vector<std::string>& volumes) {
  for (const Node& mount : container["volumeMounts"].items) {
    const std::string& name = mount["name"].text;
    if (tags_in(name).empty()) {
      require_among(volumes, name, "there is no volume or claim", mount.line);
    }
  }
}

void check_volumes(const Workflow& workflow, const Template& checked) {
  std::vector<std::string> names = workflow.claims();
  for (const Node* holder : {&workflow.spec(), &checked.node}) {
    for (const Node& volume : (*holder)["volumes"].items) {
      if (volume["hostPath"] || volume["persistentVolumeClaim"]) {
        require_one(volume, {"emptyDir", "hostPath", "persistentVolumeClaim"});
      }
      names.push_back(volume["name"].text);
    }
  }
  check_mounts(checked.body(), names);
  for (const Node& sidecar : checked.node["sidecars"].items) {
    check_mounts(sidecar, names);
  }
}

void check_kind(const Workflow& workflow, const Template& checked) {
  const Node& node = checked.node;
  for (const char* side : {"inputs", "outputs"}) {
    check_names(node[side]["parameters"]);
    check_names(node[side]["artifacts"]);
  }
  check_names(node["sidecars"]);
  if (checked.has_steps()) {
    forbid(node, {"sidecars", "volumes", "activeDeadlineSeconds"}, "a template with steps");
  } else if (checked.kind == Kind::job) {
    forbid(node, {"sidecars", "volumes", "outputs"}, "a job's template");
  } else {
    check_volumes(workflow, checked);
  }
  for (const Node& input : node["inputs"]["artifacts"].items) {
    if (checked.kind == Kind::job) {
      forbid(input, {"path", "mode", "raw", "git", "http", "s3"}, "a job's template");
    } else if (!checked.has_steps()) {
      require_one(input, {"path"});
    }
    if (has_own_source(input)) {
      require_one(input, {"raw", "git", "http", "s3"});
    }
  }
  check_outputs(checked);
}

void check_declared(const Node& arguments, const Template& target, const std::string& kind) {
  const std::vector<std::string> declared = target.node["inputs"][kind + "s"].names();
  check_names(arguments[kind + "s"]);
  for (const Node& argument : arguments[kind + "s"].items) {
    require_among(declared, argument["name"].text,
                  "the template " + quote(target.name) + " has no input " + kind, argument.line);
  }
}

void check_step(const Workflow& workflow, const Step& step) {
  const Template& target = workflow.target_of(step);
  const Node& arguments = step.node["arguments"];
  check_declared(arguments, target, "parameter");
  check_declared(arguments, target, "artifact");
  std::set<std::string> given;
  for (const Node& argument : arguments["parameters"].items) {
    if (argument["value"]) {
      given.insert(argument["name"].text);
    }
  }
  for (const Node& argument : arguments["artifacts"].items) {
    require_one(argument, {"from", "raw", "git", "http", "s3"});
  }
  check_inputs_given(target, given, arguments["artifacts"], step.node.line);
  if (step.loops()) {
    require_one(step.node, {"withItems", "withParam", "withSequence"});
  }
  if (const Node& sequence = step.node["withSequence"]) {
    require_one(sequence, {"count", "end"});
  }
  if (const Node& handler = step.node["onExit"]) {
    check_inputs_given(workflow.find(handler), {}, {}, handler.line);
  }
}

/// Follows the steps that are sure to run.
class Growth {
 public:
  explicit Growth(const Workflow& workflow) : workflow_(workflow) {}

  std::size_t steps_of(const Template& parent) {
    if (const auto known = counts_.find(parent.name); known != counts_.end()) {
      return known->second;
    }
    const auto again = std::ranges::find(path_, parent.name);
    if (again != path_.end()) {
      throw Error(
          "these templates call each other in a cycle: " + join({again, path_.end()}, " -> ") +
              " -> " + parent.name + "; end it with a 'when'",
          parent.node.line);
    }
    if (path_.size() > limits::depth) {
      throw Error("templates nest deeper than the limit of 100", parent.node.line);
    }
    path_.push_back(parent.name);
    std::size_t count = 0;
    for (const Step& step : parent.steps) {
      const Node& node = step.node;
      if (!node["when"] && !step.depends && !node["withParam"] && !node["withSequence"]) {
        const std::size_t times = step.loops() ? node["withItems"].items.size() : 1;
        count += times == 0 ? 0 : times * (1 + steps_of(workflow_.target_of(step)));
      }
      if (count > limits::steps) {
        throw Error("this makes more steps than the limit of 100,000", node.line);
      }
    }
    path_.pop_back();
    return counts_[parent.name] = count;
  }

 private:
  const Workflow& workflow_;
  std::map<std::string, std::size_t> counts_;
  std::vector<std::string> path_;
};

}  // namespace

bool has_own_source(const Node& artifact) {
  return artifact["raw"] || artifact["git"] || artifact["http"] || artifact["s3"];
}

void check_inputs_given(const Template& target, const std::set<std::string>& parameters,
                        const Node& artifacts, int line) {
  const auto refuse = [&](const std::string& kind, const Node& input) {
    throw Error("the template " + quote(target.name) + " needs the " + kind + " " +
                    quote(input["name"].text) + "; give it under 'arguments'",
                line);
  };
  for (const Node& input : target.node["inputs"]["parameters"].items) {
    if (!input["value"] && !input["default"] && !parameters.contains(input["name"].text)) {
      refuse("parameter", input);
    }
  }
  for (const Node& input : target.node["inputs"]["artifacts"].items) {
    if (!has_own_source(input) && !input["optional"].is_true() &&
        !artifacts.named(input["name"].text)) {
      refuse("artifact", input);
    }
  }
}

std::string artifact_variable(const Node& from) {
  const std::string_view text = trim(from.text);
  const std::vector<Tag> tags = tags_in(text);
  if (tags.size() != 1 || tags[0].end - tags[0].start != text.size() || tags[0].is_expression ||
      tags[0].content.find(".artifacts.") == std::string_view::npos) {
    throw Error("'from' must name one artifact, as in {{steps.STEP.outputs.artifacts.NAME}}",
                from.line);
  }
  return std::string(tags[0].content);
}

void check_templates(const Workflow& workflow, const Scope& globals) {
  for (const auto& [name, checked] : workflow.templates()) {
    check_kind(workflow, checked);
    for (const Step& step : checked.steps) {
      check_step(workflow, step);
    }
  }
  check_variables(workflow, globals);
  Growth growth(workflow);
  for (const auto& [name, checked] : workflow.templates()) {
    growth.steps_of(checked);
  }
}

}  // namespace jobq::workflow
