#include "jobs/workflow/engine/conclusion.hpp"

#include <algorithm>
#include <iostream>
#include <ranges>

#include <jobq/task.hpp>

#include "base/text.hpp"
#include "jobs/workflow/engine/call.hpp"
#include "jobs/workflow/engine/siblings.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/evaluate.hpp"

namespace jobq::workflow {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_failures = 20;
constexpr std::size_t most_metrics = 1000;

/// Returns the paths of a job's artifacts.
Texts link_files(const Input& child, const std::string& prefix) {
  Texts of_job;
  if (child.is_job) {
    for (const auto& [name, folder] :
         {std::pair{"output", child.output}, {"checkpoint", child.checkpoint}}) {
      if (fs::exists(folder)) {
        of_job[name] = step::keep(folder, prefix + name).path;
      }
    }
    return of_job;
  }
  std::error_code has_none;
  for (const fs::path& artifact : fs::directory_iterator(child.output / "artifacts", has_none)) {
    step::keep(artifact, prefix + artifact.filename().string());
  }
  return of_job;
}

void log_line(const Input& child) {
  const Ending& ending = child.ending;
  std::string phase = name_of(ending.phase);
  phase.resize(std::string_view("Succeeded").size(), ' ');
  std::cout << phase << "  " << child.name << " (task " << child.id << ")"
            << (ending.message.empty() ? "" : ": " + ending.message) << '\n';
}

void blame(Ending& whole, const Input& child) {
  whole.phase = whole.is_bad() ? whole.phase : child.ending.phase;
  for (const Failure& failure : failures_of(child)) {
    if (whole.failures.size() < most_failures) {
      whole.failures.push_back(failure);
    }
  }
}

/// Takes the children's files and metrics. `names` are their folders, and tell equal metrics apart.
Ending gather(const Inputs& children, const std::vector<std::string>& names) {
  std::map<std::string, int> reporters;
  for (const Input& child : children) {
    for (const auto& [metric, value] : child.ending.metrics) {
      ++reporters[metric];
    }
  }
  Ending whole;
  for (std::size_t index = 0; const Input& child : children) {
    const std::string prefix = names.at(index++) + "/";
    log_line(child);
    link_files(child, prefix);
    for (const auto& [metric, value] : child.ending.metrics) {
      const bool is_clear = reporters[metric] == 1 && metric.find('/') == std::string::npos;
      if (whole.metrics.size() < most_metrics) {
        whole.metrics[is_clear ? metric : prefix + metric] = value;
      }
    }
  }
  return whole;
}

/// As Argo has it: values that are all lists or maps stay so, and others are text.
std::string list_of(const std::vector<std::string>& values) {
  const bool are_structured = std::ranges::all_of(
      values, [](const std::string& value) { return read_json(value).is_structured(); });
  return are_structured ? "[" + join(values, ",") + "]" : dump(values);
}

/// A step counts if none follows it, or if one that follows it counts and did not run.
void blame_steps(Ending& whole, const Template& parent, const Inputs& children) {
  std::map<std::string, bool> counts;
  std::vector<const Input*> culprits;
  for (std::size_t index = children.size(); index-- > 0;) {
    const Step& step = parent.steps[index];
    const Ending& ending = children[index].ending;
    const bool is_counted = counts.try_emplace(step.name, true).first->second;
    const bool ran = ending.phase != Phase::skipped && ending.phase != Phase::omitted;
    for (const std::string& name : step.dependencies) {
      counts[name] |= is_counted && !ran;
    }
    if (is_counted && ending.is_bad() && !is_tolerated(step, ending.phase)) {
      culprits.push_back(&children[index]);
    }
  }
  for (const Input* child : std::views::reverse(culprits)) {
    blame(whole, *child);
  }
}

std::string output_parameter(const Node& output, const Scope& scope) {
  const Node& source = output["valueFrom"];
  try {
    if (const Node& expression = source["expression"]) {
      return at_line(expression.line, [&] {
        return evaluate(parse_expression(expression.text, Dialect::expression), scope);
      });
    }
    return scope.fill(source ? source["parameter"] : output["value"]);
  } catch (const Unresolved&) {
    if (!source["default"]) {
      throw;
    }
    return scope.fill(source["default"]);
  }
}

fs::path locate(const Source& source, const Inputs& children, const Inputs& dependencies) {
  for (const Inputs* inputs : {&children, &dependencies}) {
    if (const auto found = std::ranges::find(*inputs, source.task, &Input::id);
        found != inputs->end()) {
      return found->output / source.path;
    }
  }
  throw Error("a 'raw', 'git', 'http' or 's3' input cannot be an output; have a step write it");
}

}  // namespace

Ending adopt(const Input& child) {
  Ending whole = child.ending;
  whole.failures = failures_of(child);
  whole.message.clear();
  log_line(child);
  if (const Texts of_job = link_files(child, ""); child.is_job) {
    whole.artifacts = of_job;
  }
  if (!child.checkpoint.empty() && !whole.is_bad()) {
    task::checkpoint(child.checkpoint);
  }
  return whole;
}

Ending conclude_with_exit(const Inputs& children) {
  Ending whole = adopt(children.front());
  if (children.size() > 1) {
    log_line(children.back());
    link_files(children.back(), "onExit/");
    blame(whole, children.back());
  }
  return whole;
}

Ending conclude_loop(const Workflow& workflow, const Template& parent, const Step& loop,
                     const Inputs& items) {
  std::vector<std::string> indices;
  for (const Input& item : items) {
    const std::size_t start = item.name.find('(', item.name.rfind('/') + 1) + 1;
    indices.push_back(item.name.substr(start, item.name.find(':', start) - start));
  }
  Ending whole = gather(items, indices);
  std::vector<std::string> results;
  std::map<std::string, std::vector<std::string>> values;
  Json each = Json::array();
  for (const Node& output : workflow.target_of(loop).node["outputs"]["parameters"].items) {
    values.try_emplace(output["name"].text);
  }
  for (const Input& item : items) {
    const Ending& ending = item.ending;
    ++whole.items[name_of(ending.phase)];
    if (ending.is_bad()) {
      blame(whole, item);
      continue;
    }
    const std::string result = ending.result.value_or("");
    results.push_back(read_json(result).is_discarded() ? dump(result) : result);
    each.push_back(ending.parameters);
    for (const auto& [name, value] : ending.parameters) {
      values[name].push_back(value);
    }
  }
  // Only what is asked for, as a long loop's outputs may not all fit in a result.
  const auto is_wanted = [&](const std::string& output) {
    return parent.variables.contains(parent.family() + loop.name + ".outputs." + output);
  };
  if (is_wanted("result")) {
    whole.result = "[" + join(results, ",") + "]";
  }
  whole.item_parameters = is_wanted("parameters") ? dump(each) : "";
  for (const auto& [name, list] : values) {
    if (is_wanted("parameters." + name)) {
      whole.parameters[name] = list_of(list);
    }
  }
  return whole;
}

Ending conclude_steps(const Workflow& workflow, const Template& parent, const Scope& scope,
                      const Inputs& children, const Inputs& dependencies) {
  Scope inner{.outer = &scope};
  std::vector<std::string> names;
  for (const Step& step : parent.steps) {
    add_outputs(inner, workflow, parent, step, children.at(names.size()));
    names.push_back(step.name);
  }
  Ending whole = gather(children, names);
  blame_steps(whole, parent, children);
  if (whole.is_bad()) {
    return whole;
  }
  for (const Node& output : parent.node["outputs"]["parameters"].items) {
    whole.parameters[output["name"].text] = output_parameter(output, inner);
  }
  for (const Node& output : parent.node["outputs"]["artifacts"].items) {
    const bool is_optional = output["optional"].is_true();
    if (const std::optional<Source> source = source_of(output, inner, is_optional)) {
      const fs::path path =
          at_line(output.line, [&] { return locate(*source, children, dependencies); });
      if (!is_optional || fs::exists(path)) {
        whole.artifacts[output["name"].text] = step::keep(path, output["name"].text).path;
      }
    }
  }
  return whole;
}

}  // namespace jobq::workflow
