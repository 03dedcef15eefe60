#include "jobs/workflow/file/check_variables.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/file/check.hpp"

namespace jobq::workflow {
namespace {

using Kind = Template::Kind;
using Names = std::set<std::string>;

void add_names(Names& names, const std::string& prefix, const Node& list,
               const std::string& suffix = "") {
  for (const Node& item : list.items) {
    names.insert(prefix + item["name"].text + suffix);
  }
}

void require_known(const std::string& variable, const Names& known, int line,
                   const std::string& prefix = "") {
  if (known.contains(variable)) {
    return;
  }
  // The last part alone, or a long common start would make every name look near.
  const std::size_t cut = variable.rfind('.') + 1;
  std::vector<std::string> fellows;
  for (const std::string& name : known) {
    if (name.starts_with(variable.substr(0, cut)) && name.find('.', cut) == std::string::npos) {
      fellows.push_back(name.substr(cut));
    }
  }
  throw Error("unknown variable {{" + excerpt(prefix + variable) + "}}" +
                  (fellows.empty() ? suggest(variable, {known.begin(), known.end()})
                                   : suggest(variable.substr(cut), fellows)),
              line);
}

/// What follows `steps.NAME.` in the variables that this step gives.
Names outputs_of(const Step& step, const Template& target) {
  Names names = {"id", "status"};
  add_names(names, "outputs.parameters.", target.node["outputs"]["parameters"]);
  if (!target.has_steps()) {
    names.insert("outputs.result");
  }
  if (step.loops()) {
    names.insert("outputs.parameters");
    return names;
  }
  add_names(names, "outputs.artifacts.", target.node["outputs"]["artifacts"]);
  if (!target.has_steps()) {
    names.insert("exitCode");
  }
  if (!target.has_steps() && target.kind != Kind::job) {
    names.insert("outputs.artifacts.sys-metrics");
  }
  if (target.kind == Kind::job) {
    names.insert({"outputs.artifacts.output", "outputs.artifacts.checkpoint"});
  }
  return names;
}

bool follows(const Template& parent, const Step& step, const std::string& ancestor) {
  Names seen;
  for (std::vector<const Step*> open = {&step}; !open.empty();) {
    const Step& next = *open.back();
    open.pop_back();
    for (const std::string& name : next.dependencies) {
      if (name == ancestor) {
        return true;
      }
      if (seen.insert(name).second) {
        open.push_back(&parent.step(name));
      }
    }
  }
  return false;
}

/// An artifact has no text to put in, so it may stand only in `from`.
void check_artifact_uses(const Node& holder) {
  holder.for_each([](const Node& part) {
    if (part.key == "artifacts") {
      for (const Node& artifact : part.items) {
        if (artifact["from"]) {
          artifact_variable(artifact["from"]);
        }
      }
    }
    for (const Tag& tag : part.key == "from" ? std::vector<Tag>() : tags_in(part.text)) {
      if (tag.content.find(".artifacts.") != std::string_view::npos && !tag.is_expression &&
          !tag.content.ends_with(".path")) {
        throw Error("{{" + excerpt(tag.content) + "}} is an artifact; pass it with 'from'",
                    part.line);
      }
    }
  });
}

class TemplateCheck {
 public:
  TemplateCheck(const Workflow& workflow, const Template& checked, Names globals)
      : workflow_(workflow), template_(checked), known_(std::move(globals)) {
    const Node& inputs = checked.node["inputs"];
    known_.insert("inputs.parameters");
    add_names(known_, "inputs.parameters.", inputs["parameters"]);
    if (workflow.retry_strategy(checked)) {
      known_.insert("retries");
    }
    add_names(known_, "inputs.artifacts.", inputs["artifacts"], checked.has_steps() ? "" : ".path");
    if (!checked.has_steps() && checked.kind != Kind::job) {
      const Node& outputs = checked.node["outputs"];
      known_.insert({"pod.name", "node.name"});
      add_names(known_, "outputs.parameters.", outputs["parameters"], ".path");
      add_names(known_, "outputs.artifacts.", outputs["artifacts"], ".path");
    }
  }

  void run() const {
    for (const Node& field : template_.node.items) {
      if (field.key == "steps" || field.key == "dag" || field.key == "metadata") {
        continue;
      }
      for (const auto& [variable, line] : variables_under(field)) {
        if (field.key == "outputs" && template_.has_steps() && split_step_variable(variable)) {
          check_of_step(variable, line, nullptr);
        } else {
          require_known(variable, known_, line);
        }
      }
    }
    std::ranges::for_each(template_.steps, [&](const Step& step) { check_step(step); });
    check_artifact_uses(template_.node);
    check_retry_expression();
  }

 private:
  void check_step(const Step& step) const {
    for (const auto& [variable, line] : step.variables) {
      if (split_step_variable(variable)) {
        check_of_step(variable, line, &step);
      } else if (variable == "item" || variable.starts_with("item.")) {
        check_item(variable, line, step);
      } else {
        require_known(variable, known_, line);
      }
    }
  }

  void check_of_step(const std::string& variable, int line, const Step* user) const {
    const auto [name, output] = split_step_variable(variable).value();
    const std::string prefix = template_.family() + name + ".";
    if (!variable.starts_with(template_.family())) {
      throw Error("in this template, write {{" + excerpt(prefix + output) + "}}", line);
    }
    const Step& step = template_.step(name);
    if (user != nullptr && !follows(template_, *user, name)) {
      throw Error(quote(user->name) + " uses " + quote(name) + ", but does not come after it; " +
                      (template_.kind == Kind::dag ? "add it to 'depends'"
                                                   : "move it to a later group of steps"),
                  line);
    }
    const Template& target = workflow_.target_of(step);
    // A job does not declare the keys of its result.
    if (target.kind != Kind::job || !output.starts_with("outputs.parameters.")) {
      require_known(output, outputs_of(step, target), line, prefix);
    }
  }

  static void check_item(const std::string& variable, int line, const Step& step) {
    if (!step.loops()) {
      throw Error("{{" + excerpt(variable) + "}} needs withItems, withParam or withSequence", line);
    }
    if (step.node["withSequence"]) {
      require_known(variable, {"item"}, line);
    }
    for (const Node& item : step.node["withItems"].items) {
      Names known = {"item"};
      for (const Node& member : item.items) {
        known.insert("item." + member.key);
      }
      require_known(variable, known, item.line);
    }
  }

  void check_retry_expression() const {
    const Node& source = workflow_.retry_strategy(template_)["expression"];
    if (!source) {
      return;
    }
    Names known = known_;
    known.insert(
        {"lastRetry.exitCode", "lastRetry.status", "lastRetry.message", "lastRetry.duration"});
    const Expression expression = at_line(source.line, [&] {
      return parse_expression(with_tags_as(source.text, "1"), Dialect::expression);
    });
    for (const std::string& variable : variables_in(expression)) {
      require_known(variable, known, source.line);
    }
  }

  const Workflow& workflow_;
  const Template& template_;
  Names known_;
};

/// The templates that may run under this one, and itself.
Names reached_from(const Workflow& workflow, const Template& first) {
  Names reached = {first.name};
  for (std::vector<const Template*> open = {&first}; !open.empty();) {
    const Template& parent = *open.back();
    open.pop_back();
    for (const Step& step : parent.steps) {
      for (const Node* name : {&step.node["template"], &step.node["onExit"]}) {
        if (*name && reached.insert(name->text).second) {
          open.push_back(&workflow.find(*name));
        }
      }
    }
  }
  return reached;
}

}  // namespace

void check_variables(const Workflow& workflow, const Scope& globals) {
  const std::vector<std::string> always = keys_of(globals.values);
  const Names known(always.begin(), always.end());
  for (const char* field : {"arguments", "nodeSelector", "parallelism", "activeDeadlineSeconds",
                            "volumes", "retryStrategy"}) {
    for (const auto& [variable, line] : variables_under(workflow.spec()[field])) {
      // A volume's are filled in for each step that mounts it.
      if (!variable.starts_with("inputs.parameters.") || std::string_view(field) != "volumes") {
        require_known(variable, known, line);
      }
    }
  }
  const Names before_the_end =
      reached_from(workflow, workflow.find(globals.value("workflow.mainEntrypoint")));
  Names at_the_end = known;
  at_the_end.insert({"workflow.status", "workflow.failures"});
  for (const auto& [name, checked] : workflow.templates()) {
    TemplateCheck(workflow, checked, before_the_end.contains(name) ? known : at_the_end).run();
  }
}

}  // namespace jobq::workflow
