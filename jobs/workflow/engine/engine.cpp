#include "jobs/workflow/engine/engine.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <fstream>
#include <iostream>
#include <utility>

#include <jobq/task.hpp>

#include "base/text.hpp"
#include "jobs/workflow/engine/conclusion.hpp"
#include "jobs/workflow/engine/leaf.hpp"
#include "jobs/workflow/engine/loop.hpp"
#include "jobs/workflow/engine/planner.hpp"
#include "jobs/workflow/engine/retries.hpp"
#include "jobs/workflow/engine/siblings.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/amounts.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

/// Nullopt for a task that has spawned, and is not over.
using Progress = std::optional<Ending>;

struct Stopped : std::exception {};

std::string in_milliseconds(double seconds) {
  return std::to_string(std::llround(std::ceil(seconds * 1000))) + "ms";
}

void add_homes(step::ClaimHomes& homes, const step::ClaimHomes& more) {
  for (const auto& [claim, places] : more) {
    homes[claim].insert(places.begin(), places.end());
  }
}

class Engine {
 public:
  Engine(std::string text, Run run)
      : text_(std::move(text)), workflow_(text_), run_(std::move(run)) {
    for (Input& input : read_inputs()) {
      (input.is_child ? children_ : dependencies_).push_back(std::move(input));
    }
    // What an earlier attempt gathered, or left half made.
    std::error_code replaced_anyway;
    std::filesystem::remove_all(task::output_dir() / "artifacts", replaced_anyway);
  }

  /// For the task that stands for the whole workflow.
  Progress run_root(const Json& params) {
    dependencies_.clear();
    run_.id = task::id().value();
    run_.started_at = seconds_now();
    const Json given = params.value("parameters", Json::object());
    for (const auto& [name, value] : given.items()) {
      run_.parameters[name] = text_of(value);
    }
    fill_parameters(workflow_, run_);
    publish_run();
    if (children_.empty()) {
      step::remove_claims(run_.id);
      std::ofstream(task::output_dir() / "workflow.yaml") << text_;
    }
    const Node& spec = workflow_.spec();
    Call call = top_call(workflow_, run_, run_.entrypoint);
    call.on_exit = spec["onExit"].text;
    call.is_placed = params.value("_placed", false);
    if (const auto limit = whole_number(spec["parallelism"], globals_, 0).value_or(0); limit > 0) {
      planner_.limit_group(call, static_cast<int>(limit), "workflow-" + std::to_string(run_.id));
    }
    const auto deadline = seconds(spec["activeDeadlineSeconds"], globals_);
    Progress progress = deadline ? run_with_exit(call, deadline) : run_call(call);
    if (progress) {
      close_root(*progress, call.is_placed);
    }
    return progress;
  }

  Progress run_part(Call call) {
    globals_ = global_scope(workflow_, run_);
    if (call.is_handler) {
      const Input& main = dependencies_.at(0);
      run_.ending = {{"workflow.status", name_of(main.ending.phase)},
                     {"workflow.failures", quote_failures(failures_of(main))}};
      publish_run();
      call.is_handler = false;
    }
    for (const Inputs* inputs : {&dependencies_, &children_}) {
      for (const Input& input : *inputs) {
        add_homes(call.claim_homes, input.ending.claim_homes);
      }
    }
    Progress progress = call.step.empty() ? run_call(call) : run_step(call);
    if (progress) {
      add_homes(progress->claim_homes, call.claim_homes);
    }
    return progress;
  }

 private:
  /// Makes a change of `run_` known to this task's variables, and to its children.
  void publish_run() {
    globals_ = global_scope(workflow_, run_);
    variables_ = run_variables(run_);
  }

  void close_root(Ending& ending, bool is_leaf) const {
    if (!ending.is_bad() ||
        workflow_.spec()["volumeClaimGC"]["strategy"].text == "OnWorkflowCompletion") {
      step::remove_claims(run_.id);
    }
    ending.claim_homes.clear();
    if (is_leaf) {
      return;
    }
    std::cout << "'jq list --tag workflow=" << run_.id
              << "' lists all steps, and 'jq logs' of one shows its output\n";
    if (!ending.metrics.empty()) {
      task::report({ending.metrics.begin(), ending.metrics.end()});
    }
  }

  Progress spawn(std::vector<Json> entries) const {
    std::vector<task::Json> children;
    for (Json& entry : entries) {
      for (const auto& [name, value] : variables_) {
        entry["env"][name] = value;
      }
      children.push_back(task::Json::from_text(dump(entry)));
    }
    task::spawn(children);
    return std::nullopt;
  }

  void require_children(std::size_t count) const {
    if (children_.size() != count) {
      throw Error("some of its steps have been pruned; run them all with 'jq retry --fresh " +
                  std::to_string(run_.id) + "'");
    }
  }

  /// That of the one child that stands in for a call.
  static std::string name_of_stand_in(const Call& call) {
    return call.path.empty() ? call.template_name : call.path;
  }

  Progress run_step(const Call& call) {
    const Template& parent = workflow_.find(call.template_name);
    const Step& step = parent.step(call.step);
    const Scope frame = scope_of(workflow_, call, globals_);
    Scope scope{.outer = &frame};
    std::map<std::string, const Input*> ended;
    for (const Input& input : dependencies_) {
      const std::string name = input.name.substr(input.name.rfind('/') + 1);
      if (input.name == path_to(call.path, name) && parent.step_places.contains(name)) {
        ended[name] = &input;
        add_outputs(scope, workflow_, parent, parent.step(name), input);
      }
    }
    if (!is_due(parent, step, ended)) {
      return Ending{.phase = Phase::omitted,
                    .message = step.depends ? "depends " + quote(trim(step.node["depends"].text)) +
                                                  " is false"
                                            : "a step before it failed, or was left out"};
    }
    if (const std::string reason = reason_to_skip_all(step, scope); !reason.empty()) {
      return Ending{.phase = Phase::skipped, .message = reason};
    }
    if (step.loops()) {
      return run_loop(call, scope);
    }
    Call own = call_of_step(workflow_, call, scope);
    own.is_placed = call.is_placed;
    return run_call(own);
  }

  Progress run_loop(const Call& call, const Scope& scope) {
    const Template& parent = workflow_.find(call.template_name);
    const Step& step = parent.step(call.step);
    const auto lanes = static_cast<std::size_t>(call.lanes);
    std::vector<Json> entries;
    for (std::size_t index = 0; const Scope& item : items_of(step, scope)) {
      const std::string label = item_label(index++, item);
      if (!reason_to_skip(step, item).empty()) {
        continue;
      }
      Call each = call_of_step(workflow_, call, item);
      each.path += label;
      Json entry = planner_.entry(each, each.path);
      if (lanes > 0 && entries.size() >= lanes) {
        entry["after-any"].push_back(entries[entries.size() - lanes].at("name"));
      }
      entries.push_back(std::move(entry));
    }
    if (children_.empty() && !entries.empty()) {
      return spawn(std::move(entries));
    }
    require_children(entries.size());
    return conclude_loop(workflow_, parent, step, children_);
  }

  Progress run_call(const Call& call) {
    if (call.depth > limits::depth) {
      throw Error("templates nest deeper than the limit of 100; does a recursion have no end?");
    }
    if (!call.on_exit.empty()) {
      return run_with_exit(call, std::nullopt);
    }
    const Template& target = workflow_.find(call.template_name);
    const Scope scope = scope_of(workflow_, call, globals_);
    if (const Node& strategy = workflow_.retry_strategy(target); strategy && !call.retry) {
      return run_tries(call, RetryStrategy(strategy, scope));
    }
    if (target.has_steps()) {
      if (children_.empty() && !target.steps.empty()) {
        return spawn(planner_.steps(call, scope));
      }
      require_children(target.steps.size());
      return conclude_steps(workflow_, target, scope, children_, dependencies_);
    }
    if (call.is_placed) {
      Progress progress = run_leaf(workflow_, run_, call, scope);
      return progress ? progress : throw Stopped();
    }
    if (!children_.empty()) {
      return adopt(children_.front());
    }
    // It throws what entry() would leave to one more light task.
    static_cast<void>(planner_.place(call));
    return spawn({planner_.entry(call, name_of_stand_in(call))});
  }

  Progress run_with_exit(Call call, std::optional<double> deadline) {
    const std::string handler_name = std::exchange(call.on_exit, "");
    if (!children_.empty()) {
      require_children(handler_name.empty() ? 1 : 2);
      if (Input& main = children_.front(); deadline && main.was_cancelled) {
        main.ending.message = "it passed the workflow's activeDeadlineSeconds, or was cancelled";
      }
      return conclude_with_exit(children_);
    }
    std::vector<Json> entries = {planner_.entry(call, name_of_stand_in(call))};
    if (deadline.value_or(0) > 0) {
      entries.front()["deadline"] = in_milliseconds(*deadline);
    }
    if (!handler_name.empty()) {
      const bool is_root = call.path.empty();
      Call handler =
          is_root ? top_call(workflow_, run_, handler_name) : Call{.template_name = handler_name};
      handler.path = call.path + (is_root ? "onExit" : ".onExit");
      handler.depth = call.depth;
      handler.is_handler = is_root;
      handler.group = call.group;
      handler.group_limit = call.group_limit;
      Json entry = planner_.entry(handler, handler.path);
      entry["after-any"].push_back(entries.front().at("name"));
      entry["retry-with-parent"] = "afresh";
      entries.push_back(std::move(entry));
    }
    return spawn(std::move(entries));
  }

  Progress run_tries(Call call, const RetryStrategy& strategy) {
    if (!children_.empty() && !children_.back().ending.is_bad()) {
      return adopt(children_.back());
    }
    Series series = Series::load();
    if (children_.empty() || series.is_spent || series.first > children_.size()) {
      series = {.first = children_.size(), .started_at = seconds_now(), .is_spent = false};
    }
    const auto tries = static_cast<int>(children_.size() - series.first);
    std::optional<RetryStrategy::Next> next = RetryStrategy::Next{};
    series.due_at.resize(children_.size() - series.first, series.started_at);
    if (tries > 0) {
      const std::int64_t now = seconds_now();
      next = strategy.after(children_.back().ending, tries,
                            {.in_all = now - series.started_at,
                             .in_last = std::max<std::int64_t>(now - series.due_at.back(), 0)});
    }
    if (!next || (tries > 0 && children_.back().was_cancelled)) {
      Ending ending = adopt(children_.back());
      series.is_spent = true;
      series.save();
      return ending;
    }
    series.due_at.push_back(seconds_now() + std::llround(next->delay));
    series.save();
    call.retry = tries;
    const std::string name = name_of_stand_in(call) + "(" + std::to_string(children_.size()) + ")";
    call.path = name;
    Json entry = planner_.entry(call, name);
    entry["retry-with-parent"] = "unless-done";
    entry["delay"] = in_milliseconds(next->delay);
    if (next->deadline) {
      entry["deadline"] = in_milliseconds(*next->deadline);
    }
    if (!children_.empty() && !children_.back().checkpoint.empty()) {
      entry["from-checkpoint"] = children_.back().id;
    }
    return spawn({entry});
  }

  std::string text_;
  Workflow workflow_;
  Run run_;
  Scope globals_;
  Inputs dependencies_;
  Inputs children_;
  Planner planner_{workflow_, run_, globals_, dependencies_};
  /// For its children, where they differ from its own.
  Texts variables_;
};

}  // namespace

int run_task() {
  const Run run = take_run();
  try {
    const Json params = Json::parse(task::params().text());
    Engine engine(take_text(), run);
    const Progress progress = params.contains("_where")
                                  ? engine.run_part(decode_call(params.at("_where")))
                                  : engine.run_root(reveal_placeholders(params));
    return progress ? finish(*progress) : 0;
  } catch (const Stopped&) {
    return 128 + SIGTERM;
  } catch (const Error& error) {
    return finish({.phase = Phase::error, .message = error.in_file(run.file)});
  } catch (const std::runtime_error& error) {
    return finish({.phase = Phase::error, .message = error.what()});
  }
}

}  // namespace jobq::workflow
