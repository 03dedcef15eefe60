#include "jobs/workflow/engine/planner.hpp"

#include <algorithm>
#include <utility>

#include <jobq/task.hpp>

#include "jobs/workflow/engine/placement.hpp"
#include "jobs/workflow/engine/siblings.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/amounts.hpp"

namespace jobq::workflow {
namespace {

using Kind = Template::Kind;

/// Chains steps so that only so many can run at once.
class Lanes {
 public:
  explicit Lanes(std::size_t count) : count_(count) {}

  /// The steps that this one must wait for. A loop takes all lanes, and shares them out itself.
  std::vector<std::string> enter(const Step& step) {
    std::vector<std::string> before;
    if (step.loops()) {
      before = std::exchange(tails_, {});
      before.insert(before.end(), loop_.begin(), loop_.end());
      loop_ = {step.name};
      return before;
    }
    // Behind a dependency it loses nothing.
    auto tail = std::ranges::find_first_of(tails_, step.dependencies);
    tail = tail == tails_.end() && tails_.size() == count_ ? tails_.begin() : tail;
    before = loop_;
    if (tail != tails_.end()) {
      before = {*tail};
      tails_.erase(tail);
    }
    tails_.push_back(step.name);
    return before;
  }

 private:
  std::size_t count_;
  /// The last step of each lane that has been used since the last loop, oldest first.
  std::vector<std::string> tails_;
  std::vector<std::string> loop_;
};

/// Whether its task succeeds exactly when those that follow it may run.
bool passes_by_succeeding(const Step& step) {
  return !step.node["when"] && !is_tolerated(step, Phase::failed) &&
         !is_tolerated(step, Phase::error);
}

Json job_keys(const Template& job, const Scope& scope) {
  Scope inner{.outer = &scope};
  for (const auto& [name, source] : scope.artifacts) {
    if (!source.is_in_task()) {
      throw Error(source.raw ? "a job cannot take a 'raw' artifact; pass it as a parameter"
                             : "a job cannot fetch an artifact; have a step before it do that",
                  job.node.line);
    }
    inner.values[name + ".path"] =
        "{jq.input." + std::to_string(source.task) + ".output}/" + source.path;
  }
  Json keys = Json::object();
  // All as text: the queue converts each parameter to the type that the job declares.
  for (const Node& field : job.body().items) {
    if (field.kind == Node::Kind::scalar) {
      keys[field.key] = inner.fill(field);
    }
    for (const Node& item : field.items) {
      if (field.kind == Node::Kind::list) {
        keys[field.key].push_back(inner.fill(item));
      } else if (item) {
        keys[field.key][item.key] = inner.fill(item);
      }
    }
  }
  return keys;
}

Json engine_keys(const Call& call, const std::string& template_name) {
  return {{"job", job_name}, {"params", {{"template", template_name}, {"_where", encode(call)}}}};
}

/// Lays `keys` over `entry`, and joins their lists and maps.
void merge(Json& entry, const Json& keys) {
  for (const auto& [key, value] : keys.items()) {
    Json& old = entry[key];
    if (old.is_array()) {
      old.insert(old.end(), value.begin(), value.end());
    } else if (old.is_object()) {
      old.update(value);
    } else {
      old = value;
    }
  }
}

}  // namespace

bool Planner::is_single(const Call& call) const {
  const Template& target = workflow_.find(call.template_name);
  return !target.has_steps() && call.on_exit.empty() &&
         (call.retry || !workflow_.retry_strategy(target));
}

Json Planner::place(const Call& call) const {
  const Template& target = workflow_.find(call.template_name);
  const Scope scope = scope_of(workflow_, call, globals_);
  Json keys = needs_of(workflow_, run_, call, scope);
  merge(keys, time_limits_of(target, scope));
  if (target.kind == Kind::job) {
    merge(keys, job_keys(target, scope));
  }
  return keys;
}

Json Planner::common_keys(const Call& call, const std::string& name) const {
  Json keys = {{"name", name},
               {"tags", {{"workflow", run_.id}}},
               {"labels", run_.labels},
               {"retry-with-parent", "unless-succeeded"},
               {"after-any", Json::array()}};
  if (!call.group.empty()) {
    keys["group"] = call.group;
  }
  if (!call.group.empty() && call.group == own_group_) {
    keys["limit"] = call.group_limit;
  }
  // Only the outputs of a task's inputs are brought to its host.
  for (const auto& [artifact, source] : call.artifacts) {
    if (source.is_in_task()) {
      keys["after-any"].push_back(source.task);
    }
  }
  return keys;
}

Json Planner::entry(Call call, const std::string& name) const {
  Json entry = common_keys(call, name);
  call.is_placed = false;
  try {
    if (is_single(call)) {
      merge(entry, place(call));
      call.is_placed = true;
    }
  } catch (const Error&) {
    call.is_placed = false;  // Its own task will know more, or will be the one to fail.
  }
  if (!entry.contains("job")) {
    merge(entry, engine_keys(call, call.template_name));
  }
  // So that `evaluate` finds the checkpoint of the step before, with a light task in between too.
  const bool is_job = workflow_.find(call.template_name).kind == Kind::job;
  for (const Input& input : dependencies_) {
    if (is_job && !input.checkpoint.empty()) {
      entry["after-any"].push_back(input.id);
    }
  }
  return entry;
}

Json Planner::step_entry(Call call, const Scope& scope, bool decides) const {
  const Step& step = workflow_.find(call.template_name).step(call.step);
  const Template& target = workflow_.target_of(step);
  if (!step.uses("inputs.artifacts.")) {
    call.artifacts.clear();
  }
  Json entry = common_keys(call, path_to(call.path, step.name));
  try {
    const Call early = call_of_step(workflow_, call, scope, true);
    if (!step.loops() && is_single(early)) {
      const Json keys = place(early);
      const bool is_light = keys.size() == keys.count("timeout");
      call.is_placed = target.kind == Kind::job
                           ? !decides && step.sources().empty() && !target.gives_checkpoint
                           : !decides || is_light;
      if (call.is_placed) {
        merge(entry, keys);
      }
    }
  } catch (const Error&) {
    call.is_placed = false;  // As in entry().
  }
  if (!entry.contains("job")) {
    merge(entry, engine_keys(call, target.name));
  }
  if (decides) {
    entry["skip-code"] = skip_code;
  }
  return entry;
}

void Planner::limit_group(Call& call, int limit, const std::string& group) {
  call.group = own_group_ = group;
  call.group_limit = limit;
}

// A group's limit counts running tasks, and a task is in only one group. So it will do for single
// tasks under one limit, and the rest takes lanes.
int Planner::lanes_for(Call& call, const Scope& scope) {
  const Template& parent = workflow_.find(call.template_name);
  const auto limit =
      static_cast<int>(whole_number(parent.node["parallelism"], scope, 0).value_or(0));
  const bool nests = std::ranges::any_of(parent.steps, [&](const Step& step) {
    return workflow_.target_of(step).has_steps() || step.node["onExit"];
  });
  if (limit == 0 || nests || call.group_limit > limit) {
    return limit;
  }
  if (call.group.empty()) {
    limit_group(call, limit, "workflow-" + std::to_string(task::id().value_or(0)));
  }
  return 0;
}

std::vector<Json> Planner::steps(Call call, const Scope& scope) {
  const Template& parent = workflow_.find(call.template_name);
  const int lane_count = lanes_for(call, scope);
  Lanes lanes(static_cast<std::size_t>(lane_count));
  call.selector.clear();

  std::vector<Json> entries;
  for (const Step& step : parent.steps) {
    std::vector<std::string> needed;
    std::vector<std::string> awaited =
        lane_count > 0 ? lanes.enter(step) : std::vector<std::string>();
    bool decides = static_cast<bool>(step.node["when"]);
    for (const std::string& name : step.dependencies) {
      // The queue skips a task at once, which in a lane would let the next one start early.
      const bool is_plain =
          !step.depends && lane_count == 0 && passes_by_succeeding(parent.step(name));
      (is_plain ? needed : awaited).push_back(name);
      decides = decides || !is_plain;
    }
    for (const std::string& name : step.sources()) {
      if (std::ranges::count(step.dependencies, name) == 0) {
        awaited.push_back(name);
      }
    }
    call.step = step.name;
    call.lanes = step.loops() ? lane_count : 0;
    Json& entry = entries.emplace_back(step_entry(call, scope, decides));
    for (const std::string& name : needed) {
      entry["after"].push_back(path_to(call.path, name));
    }
    for (const std::string& name : awaited) {
      entry["after-any"].push_back(path_to(call.path, name));
    }
  }
  return entries;
}

}  // namespace jobq::workflow
