#include "queue/intake/trial_entry.hpp"

#include <algorithm>
#include <format>

#include "queue/model/preload.hpp"

namespace jobq::intake {
namespace {

JsonValue to_entry(const std::string& text) {
  return JsonValue::string(text);
}

template <typename Number>
  requires std::is_arithmetic_v<Number>
JsonValue to_entry(Number number) {
  return JsonValue::infer(std::format("{}", number));
}

JsonValue to_entry(Millis time) {
  return to_entry(std::chrono::duration<double>(time).count());
}

JsonValue to_entry(const Objective& best) {
  return to_entry(best.metric + (best.maximise ? ":max" : ":min"));
}

JsonValue to_entry(const Labels& labels) {
  JsonValue object = JsonValue::object();
  for (const auto& [key, value] : labels) {
    object.set(key, to_entry(value));
  }
  return object;
}

template <template <typename...> typename List>
JsonValue to_entry(const List<std::string>& words) {
  JsonValue array = JsonValue::array();
  std::ranges::transform(words, std::back_inserter(array.items), JsonValue::string);
  return array;
}

template <typename Value>
void put(JsonValue& entry, const std::string& key, const Value& value, const Value& usual = {}) {
  std::erase_if(entry.items, [&](const JsonValue& member) { return member.key == key; });
  if (value == usual) {
    return;
  }
  if constexpr (requires { value.has_value(); }) {
    if (value) {
      entry.set(key, to_entry(*value));
    }
  } else {
    entry.set(key, to_entry(value));
  }
}

}  // namespace

JsonValue entry_for_trial(const TaskSpec& trial) {
  JsonValue entry = JsonValue::object();
  const Program& program = trial.program;
  put(entry, "job", program.job);
  put(entry, "shell", program.shell);
  if (program.shell && !program.command.empty()) {
    put(entry, "command", program.command.back());
  } else {
    put(entry, "command", program.command);
  }
  entry.set("params", parse_json(program.params));
  put(entry, "name", trial.name);
  put(entry, "limit", trial.limit);
  put(entry, "queue_volumes", trial.queue_volumes);
  put(entry, "preload", value_of(trial.env, preload_variable));
  set_relations(entry, trial);
  set_resources_and_limits(entry, trial);
  return entry;
}

void set_relations(JsonValue& entry, const TaskSpec& trial) {
  put(entry, "group", trial.group);
  put(entry, "tags", trial.tags);
  put(entry, "from_checkpoint", trial.from_checkpoint);
}

void set_resources_and_limits(JsonValue& entry, const TaskSpec& trial) {
  const Needs& needs = trial.needs;
  put(entry, "cpus", needs.cpus, 1);
  put(entry, "memory", needs.memory);
  put(entry, "gpus", static_cast<double>(needs.gpu_millis) / whole_gpu);
  put(entry, "gpu_type", needs.gpu_type);
  put(entry, "ranks", needs.ranks);
  put(entry, "labels", needs.labels);
  put(entry, "volumes", needs.volumes);
  put(entry, "image", trial.program.image);

  const RunPolicy& policy = trial.policy;
  put(entry, "retries", policy.retries);
  put(entry, "backoff", policy.backoff, RunPolicy().backoff);
  put(entry, "timeout", policy.timeout);
  put(entry, "grace", policy.grace, RunPolicy().grace);
  put(entry, "stall", policy.stall);
  put(entry, "preempt", policy.preempts);
  put(entry, "preemptible", policy.is_preemptible);

  put(entry, "keep", trial.retention.keep);
  put(entry, "best", trial.retention.best);
}

}  // namespace jobq::intake
