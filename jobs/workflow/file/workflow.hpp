#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/workflow/file/yaml.hpp"
#include "jobs/workflow/language/expression.hpp"

namespace jobq::workflow {

/// An item of `steps`, or a task of a `dag`. The first kind depends on the group before its own, so
/// that one engine runs both.
struct Step {
  const Node& node;
  std::string name;
  /// Those that must have ended first.
  std::vector<std::string> dependencies;
  /// Unset if it only asks that they all passed.
  std::optional<Expression> depends;
  /// The variables that it uses, each with its line.
  std::map<std::string, int> variables;

  [[nodiscard]] bool loops() const;
  /// Whether it uses a variable that starts so.
  [[nodiscard]] bool uses(const std::string& prefix) const;
  /// The other steps whose outputs it uses.
  [[nodiscard]] std::vector<std::string> sources() const;
};

struct Template {
  enum class Kind : std::uint8_t { container, script, job, steps, dag };

  const Node& node;
  std::string name;
  Kind kind = Kind::container;
  /// Each comes after its dependencies.
  std::vector<Step> steps;
  std::map<std::string, std::size_t> step_places;
  /// Those that its steps and its outputs use.
  std::map<std::string, int> variables;
  /// Whether anything asks for these. They cost room in a result, and a task.
  bool gives_result = false;
  bool gives_checkpoint = false;
  bool gives_metrics = false;

  [[nodiscard]] bool has_steps() const { return kind == Kind::steps || kind == Kind::dag; }
  /// What is under `container`, `script`, `plugin.jobq`, `steps` or `dag`.
  [[nodiscard]] const Node& body() const;
  /// "steps." or "tasks.", with which its steps' variables start.
  [[nodiscard]] std::string family() const { return kind == Kind::dag ? "tasks." : "steps."; }
  /// Throws Error.
  [[nodiscard]] const Step& step(const std::string& step_name) const;
};

/// A file whose fields, templates and graphs are sound. check.hpp checks its variables.
class Workflow {
 public:
  /// Throws Error.
  explicit Workflow(std::string_view text);
  Workflow(const Workflow&) = delete;
  Workflow& operator=(const Workflow&) = delete;
  ~Workflow() = default;

  [[nodiscard]] const Node& metadata() const { return document_["metadata"]; }
  [[nodiscard]] const Node& spec() const;
  [[nodiscard]] const Node& labels() const;
  /// The names of its `volumeClaimTemplates`.
  [[nodiscard]] std::vector<std::string> claims() const;
  [[nodiscard]] const std::map<std::string, Template>& templates() const { return templates_; }

  /// Throws Error.
  [[nodiscard]] const Template& find(const std::string& name, int line = 0) const;
  [[nodiscard]] const Template& find(const Node& name) const { return find(name.text, name.line); }
  [[nodiscard]] const Template& target_of(const Step& step) const;

  /// A template's own, or for one without steps the workflow's.
  [[nodiscard]] const Node& retry_strategy(const Template& of) const;

 private:
  void note_wanted_outputs(const Template& parent);

  Node document_;
  std::map<std::string, Template> templates_;
};

/// The variables in all the text under `node`, each with its first line. Throws Error.
std::map<std::string, int> variables_under(const Node& node);

/// `a` and `status` of `tasks.a.status`; nullopt for a variable that is not a step's.
std::optional<std::pair<std::string, std::string>> split_step_variable(const std::string& name);

/// Throws Error unless the items of `list` have good and distinct names.
void check_names(const Node& list);

}  // namespace jobq::workflow
