#include "jobs/workflow/file/graph.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"

namespace jobq::workflow {
namespace {

const std::vector<std::string> task_results = {"Succeeded",    "Failed",   "Errored",
                                               "Skipped",      "Omitted",  "Daemoned",
                                               "AnySucceeded", "AllFailed"};

/// Returns whether it is only names joined by &&.
bool check_depends(const Expression& expression) {
  if (expression.kind == Expression::Kind::variable) {
    const std::size_t dot = expression.word.find('.');
    if (dot != std::string::npos) {
      require_among(task_results, expression.word.substr(dot + 1), "a task has no result");
    }
    return dot == std::string::npos;
  }
  if (expression.word != "&&" && expression.word != "||" && expression.word != "!") {
    throw Error("'depends' takes names of tasks, joined by &&, || and !");
  }
  bool is_plain = expression.word == "&&";
  for (const Expression& operand : expression.operands) {
    is_plain = check_depends(operand) && is_plain;
  }
  return is_plain;
}

void read_dependencies(Step& task) {
  std::set<std::string> names;
  for (const Node& name : task.node["dependencies"].items) {
    names.insert(name.text);
  }
  if (const Node& depends = task.node["depends"]; !trim(depends.text).empty()) {
    if (!names.empty()) {
      throw Error("'depends' and 'dependencies' do not go together; keep one", depends.line);
    }
    Expression expression = parse_expression(depends.text, Dialect::depends);
    for (const std::string& term : variables_in(expression)) {
      names.insert(term.substr(0, term.find('.')));
    }
    if (!check_depends(expression)) {
      task.depends = std::move(expression);
    }
  }
  task.dependencies.assign(names.begin(), names.end());
}

Step read_step(const Node& node) {
  return {.node = node, .name = node["name"].text, .variables = variables_under(node)};
}

std::vector<Step> read_groups(const Node& groups) {
  std::vector<Step> steps;
  std::vector<std::string> before;
  for (std::size_t edges = 0; const Node& group : groups.items) {
    constexpr std::size_t most_edges = 1'000'000;
    edges += before.size() * group.items.size();
    if (edges > most_edges) {
      throw Error(
          "each step waits for each of the group before, which passes the limit of "
          "1,000,000 dependencies; use loops",
          group.line);
    }
    std::vector<std::string> names;
    for (const Node& node : group.items) {
      steps.push_back(read_step(node));
      steps.back().dependencies = before;
      names.push_back(steps.back().name);
    }
    before = names.empty() ? before : names;
  }
  return steps;
}

using Places = std::map<std::string, std::size_t>;

std::size_t place_of(const std::string& name, const Places& places, const Step& dependant) {
  const auto found = places.find(name);
  if (found == places.end()) {
    const Node& depends = dependant.node["depends"];
    throw Error(quote(dependant.name) + " depends on " + quote(name) +
                    ", which is no task of this dag" + suggest(name, keys_of(places)),
                (depends ? depends : dependant.node["dependencies"]).line);
  }
  return found->second;
}

/// A step on the way down, and how many of its dependencies have been seen to.
struct Visit {
  std::size_t place = 0;
  std::size_t done = 0;
};

[[noreturn]] void refuse_cycle(const std::vector<Step>& steps, const std::vector<Visit>& path,
                               std::size_t first) {
  std::string ring;
  for (auto visit = std::ranges::find(path, first, &Visit::place); visit != path.end(); ++visit) {
    ring += steps[visit->place].name + " -> ";
  }
  throw Error("these wait for each other in a cycle: " + ring + steps[first].name +
                  "; remove one of the dependencies",
              steps[first].node.line);
}

// With a list of its own and not recursion, since a chain may be thousands long.
std::vector<Step> in_order(const std::vector<Step>& steps, const Places& places) {
  enum class Mark : std::uint8_t { unseen, on_path, placed };
  std::vector<Mark> marks(steps.size());
  std::vector<Step> ordered;
  std::vector<Visit> path;
  const auto enter = [&](std::size_t place) {
    if (marks[place] == Mark::on_path) {
      refuse_cycle(steps, path, place);
    }
    if (marks[place] == Mark::unseen) {
      marks[place] = Mark::on_path;
      path.push_back({.place = place});
    }
  };
  for (std::size_t start = 0; start < steps.size(); ++start) {
    for (enter(start); !path.empty();) {
      const Step& step = steps[path.back().place];
      if (path.back().done < step.dependencies.size()) {
        enter(place_of(step.dependencies[path.back().done++], places, step));
      } else {
        marks[path.back().place] = Mark::placed;
        ordered.push_back(step);
        path.pop_back();
      }
    }
  }
  return ordered;
}

}  // namespace

std::vector<Step> read_steps(const Template& parent) {
  std::vector<Step> steps;
  if (parent.kind == Template::Kind::steps) {
    steps = read_groups(parent.body());
  }
  for (const Node& node : parent.node["dag"]["tasks"].items) {
    steps.push_back(read_step(node));
    at_line(node["depends"].line, [&] { read_dependencies(steps.back()); });
  }
  Node names;
  Places places;
  for (const Step& step : steps) {
    names.items.push_back({.kind = Node::Kind::map, .items = {step.node["name"]}});
    places.emplace(step.name, places.size());
  }
  check_names(names);
  return in_order(steps, places);
}

}  // namespace jobq::workflow
