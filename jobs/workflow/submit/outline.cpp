#include "jobs/workflow/submit/outline.hpp"

#include <array>
#include <set>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"

namespace jobq::workflow {
namespace {

std::string on_one_line(const Node& node) {
  return excerpt(trim(node.text), 200);
}

std::string describe_loop(const Node& step) {
  if (const Node& sequence = step["withSequence"]) {
    const std::string start = sequence["start"] ? on_one_line(sequence["start"]) : "0";
    return sequence["count"] ? "for " + on_one_line(sequence["count"]) + " numbers from " + start
                             : "for each of " + start + " to " + on_one_line(sequence["end"]);
  }
  const std::size_t count = step["withItems"].items.size();
  return step["withItems"] ? "for " + std::to_string(count) + (count == 1 ? " item" : " items")
                           : "for each of " + on_one_line(step["withParam"]);
}

std::string describe_step(const Step& step) {
  std::string text;
  if (step.depends) {
    text += "; depends " + on_one_line(step.node["depends"]);
  } else if (!step.dependencies.empty()) {
    text += "; after " + excerpt(join(step.dependencies, ", "), 200);
  }
  text += step.loops() ? "; " + describe_loop(step.node) : "";
  text += step.node["when"] ? "; when " + on_one_line(step.node["when"]) : "";
  text += step.node["continueOn"]["failed"].is_true() ? "; may fail" : "";
  return text;
}

class Tree {
 public:
  explicit Tree(const Workflow& workflow) : workflow_(workflow) {}

  /// A template's steps are drawn only the first time, so the tree is as small as the file.
  void draw(const std::string& label, const Template& target, const std::string& remarks,
            const std::string& indent) {
    constexpr std::array kinds = {"container", "script", "job", "steps", "dag"};
    const bool is_new = drawn_.insert(target.name).second && indent.size() < deepest_indent;
    text += indent + label + ": " + target.name + " (" +
            kinds.at(static_cast<std::size_t>(target.kind));
    text += target.kind == Template::Kind::job ? " " + on_one_line(target.body()["job"]) : "";
    text += workflow_.retry_strategy(target) ? ", with retries" : "";
    text += (is_new || !target.has_steps() ? ")" : ", not shown again)") + remarks + "\n";
    if (!is_new) {
      return;
    }
    for (const Step& step : target.steps) {
      draw(step.name, workflow_.target_of(step), describe_step(step), indent + "  ");
      if (const Node& handler = step.node["onExit"]) {
        draw(step.name + ".onExit", workflow_.find(handler), "", indent + "  ");
      }
    }
  }

  std::string text;

 private:
  static constexpr std::size_t deepest_indent = 200;

  const Workflow& workflow_;
  std::set<std::string> drawn_;
};

}  // namespace

std::string outline(const Workflow& workflow, const Run& run) {
  Tree tree(workflow);
  tree.text = "workflow " + excerpt(run.name, 200) + "\n";
  for (const auto& [name, value] : run.parameters) {
    tree.text += "parameter " + excerpt(name, 200) + " = " + excerpt(value, 200) + "\n";
  }
  tree.draw("entrypoint", workflow.find(run.entrypoint), "", "");
  if (const Node& handler = workflow.spec()["onExit"]) {
    tree.draw("onExit", workflow.find(handler), "", "");
  }
  return tree.text;
}

}  // namespace jobq::workflow
