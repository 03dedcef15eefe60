#include "jobs/workflow/file/workflow.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/file/graph.hpp"
#include "jobs/workflow/file/schema.hpp"
#include "jobs/workflow/language/scope.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

/// In the order of Template::Kind.
constexpr auto bodies =
    std::to_array<const char*>({"container", "script", "plugin", "steps", "dag"});

Template read_template(const Node& node) {
  Template read{.node = node, .name = node["name"].text};
  const auto is_given = [&](const char* body) { return static_cast<bool>(node[body]); };
  if (std::ranges::count_if(bodies, is_given) != 1) {
    throw Error("the template " + quote(read.name) +
                    " needs exactly one of container, script, plugin, steps and dag",
                node.line);
  }
  read.kind = static_cast<Template::Kind>(std::ranges::find_if(bodies, is_given) - bodies.begin());
  read.steps = read_steps(read);
  read.variables = variables_under(node["outputs"]);
  for (const Step& step : read.steps) {
    read.variables.insert(step.variables.begin(), step.variables.end());
    read.step_places.emplace(step.name, read.step_places.size());
  }
  return read;
}

void add_variables(const Node& scalar, std::map<std::string, int>& variables) {
  // Text of several lines starts under its key.
  int line = scalar.line + (scalar.text.find('\n') == std::string::npos ? 0 : 1);
  std::size_t counted = 0;
  for (const Tag& tag : tags_in(scalar.text)) {
    const auto passed = std::string_view(scalar.text).substr(counted, tag.start - counted);
    line += static_cast<int>(std::ranges::count(passed, '\n'));
    counted = tag.start;
    for (const std::string& name : at_line(line, [&] { return tag.variables(); })) {
      variables.emplace(name, line);
    }
  }
}

}  // namespace

std::map<std::string, int> variables_under(const Node& node) {
  std::map<std::string, int> variables;
  node.for_each([&](const Node& part) { add_variables(part, variables); });
  for (const Node& output : node["parameters"].items) {
    if (const Node& source = output["valueFrom"]["expression"]) {
      add_variables({.line = source.line, .text = "{{=" + source.text + "}}"}, variables);
    }
  }
  return variables;
}

std::optional<std::pair<std::string, std::string>> split_step_variable(const std::string& name) {
  if (!name.starts_with("steps.") && !name.starts_with("tasks.")) {
    return std::nullopt;
  }
  const std::string rest = name.substr(name.find('.') + 1);
  const std::size_t dot = rest.find('.');
  return std::pair(rest.substr(0, dot), dot == std::string::npos ? "" : rest.substr(dot + 1));
}

void check_names(const Node& list) {
  std::set<std::string_view> seen;
  for (const Node& item : list.items) {
    const Node& name = item["name"];
    const auto is_fit = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_';
    };
    if (name.text.empty() || name.text.size() > limits::name_bytes ||
        !std::ranges::all_of(name.text, is_fit)) {
      throw Error(quote(name.text) + " cannot be a name; use up to 128 letters, digits, - and _",
                  name.line);
    }
    if (!seen.insert(name.text).second) {
      throw Error("the name " + quote(name.text) + " is used twice; change one", name.line);
    }
  }
}

bool Step::loops() const {
  return node["withItems"] || node["withParam"] || node["withSequence"];
}

bool Step::uses(const std::string& prefix) const {
  const auto next = variables.lower_bound(prefix);
  return next != variables.end() && next->first.starts_with(prefix);
}

std::vector<std::string> Step::sources() const {
  std::set<std::string> names;
  for (const auto& [variable, line] : variables) {
    if (const auto parts = split_step_variable(variable)) {
      names.insert(parts->first);
    }
  }
  return {names.begin(), names.end()};
}

const Node& Template::body() const {
  const Node& body = node[bodies.at(static_cast<std::size_t>(kind))];
  return kind == Kind::job ? body["jobq"] : body;
}

const Step& Template::step(const std::string& step_name) const {
  const auto found = step_places.find(step_name);
  if (found == step_places.end()) {
    throw Error("the template " + quote(name) + " has no step " + quote(step_name) +
                suggest(step_name, keys_of(step_places)));
  }
  return steps[found->second];
}

Workflow::Workflow(std::string_view text) : document_(read_yaml(text)) {
  check_fields(document_);
  check_names(spec()["templates"]);
  for (const Node& node : spec()["templates"].items) {
    templates_.emplace(node["name"].text, read_template(node));
  }
  for (const auto& [name, parent] : templates_) {
    note_wanted_outputs(parent);
  }
}

void Workflow::note_wanted_outputs(const Template& parent) {
  for (const auto& [variable, line] : parent.variables) {
    if (const auto parts = split_step_variable(variable); parts && parent.has_steps()) {
      const Step& step = *at_line(line, [&] { return &parent.step(parts->first); });
      Template& target = templates_.at(target_of(step).name);
      target.gives_result |= parts->second == "outputs.result";
      target.gives_checkpoint |= parts->second == "outputs.artifacts.checkpoint";
      target.gives_metrics |= parts->second == "outputs.artifacts.sys-metrics";
    }
  }
}

const Node& Workflow::spec() const {
  return spec_of(document_);
}

const Node& Workflow::labels() const {
  return metadata()["labels"] ? metadata()["labels"] : spec()["labels"];
}

std::vector<std::string> Workflow::claims() const {
  std::vector<std::string> names;
  for (const Node& claim : spec()["volumeClaimTemplates"].items) {
    names.push_back(claim["metadata"]["name"].text);
  }
  return names;
}

const Template& Workflow::find(const std::string& name, int line) const {
  const auto found = templates_.find(name);
  if (found == templates_.end()) {
    throw Error("there is no template " + quote(name) + suggest(name, keys_of(templates_)), line);
  }
  return found->second;
}

const Template& Workflow::target_of(const Step& step) const {
  return find(step.node["template"]);
}

const Node& Workflow::retry_strategy(const Template& of) const {
  return (of.node["retryStrategy"] || of.has_steps() ? of.node : spec())["retryStrategy"];
}

}  // namespace jobq::workflow
