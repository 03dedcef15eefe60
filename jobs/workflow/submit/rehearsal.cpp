#include "jobs/workflow/submit/rehearsal.hpp"

#include <utility>

#include "base/text.hpp"
#include "jobs/workflow/engine/loop.hpp"
#include "jobs/workflow/engine/retries.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/amounts.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

/// False if it needs a value that only running gives.
bool foresee(const auto& work) {
  try {
    work();
    return true;
  } catch (const Unresolved&) {
    return false;
  }
}

/// Whether it could be read once its variables have values of one word.
void check_syntax(const Node& when) {
  const std::string text = with_tags_as(when.text, "VALUE");
  if (!trim(text).empty()) {
    at_line(when.line, [&] { parse_expression(text, Dialect::when); });
  }
}

}  // namespace

void Rehearsal::visit(Call call) {
  const Template& target = workflow_.find(call.template_name);
  const std::string key =
      target.has_steps() ? target.name : dump({target.name, call.parameters, call.selector});
  if (call.depth > limits::depth || !seen_.insert(key).second) {
    return;
  }
  const Node& strategy = workflow_.retry_strategy(target);
  call.retry = 0;
  const Scope scope = scope_of(workflow_, call, globals_);
  foresee([&] { static_cast<void>(RetryStrategy(strategy, scope)); });
  foresee([&] { whole_number(target.node["parallelism"], scope, 0); });
  if (!target.has_steps()) {
    visit_leaf(call);
  }
  for (const Step& step : target.steps) {
    call.step = step.name;
    visit_step(call, scope);
    if (const Node& handler = step.node["onExit"]) {
      visit({.template_name = handler.text, .depth = call.depth + 1});
    }
  }
}

void Rehearsal::visit_leaf(Call call) {
  const Template& leaf = workflow_.find(call.template_name);
  Json keys;
  const auto place = [&] { keys = planner_.place(call); };
  const bool is_known = foresee(place);
  pools_.insert(is_known ? keys.value("pool", "") : "");
  if (!is_known && leaf.kind == Template::Kind::job) {
    // The queue takes a placeholder for a value of any type, and still checks the names.
    for (const std::string& name : std::exchange(call.unknown, {})) {
      call.parameters[name] = "{jq.output}";
    }
    for (const Node& input : leaf.node["inputs"]["artifacts"].items) {
      call.artifacts[input["name"].text] = {.task = 1};
    }
    try {
      place();
      keys = {{"job", keys.at("job")}, {"params", keys.value("params", Json::object())}};
    } catch (const Error&) {
      return;  // The placeholder has gone where it is no value.
    }
  }
  if (keys.is_object() && tags_in(leaf.body()["job"].text).empty()) {
    tasks_.push_back({leaf.body().line, keys});
  }
}

void Rehearsal::visit_step(const Call& call, const Scope& scope) {
  const Step& step = workflow_.find(call.template_name).step(call.step);
  bool is_skipped = false;
  if (!foresee([&] { is_skipped = !reason_to_skip_all(step, scope).empty(); }) || step.loops()) {
    check_syntax(step.node["when"]);
  }
  std::vector<Scope> items;
  if (!is_skipped && step.loops()) {
    foresee([&] { items = items_of(step, scope); });
  }
  const auto visit_target = [&] {
    visit(call_of_step(workflow_, call, items.empty() ? scope : items.front(), true));
  };
  if (!is_skipped && !foresee(visit_target)) {
    pools_.insert("");
  }
}

}  // namespace jobq::workflow
