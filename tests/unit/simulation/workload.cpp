#include "tests/unit/simulation/workload.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <utility>

namespace jobq::simulation {
namespace {

void set(JsonValue& entry, const char* option, const auto& value) {
  entry.set(option, JsonValue::infer(std::format("{}", value)));
}

void add_dependency(JsonValue& entry, const char* option, JsonValue on) {
  JsonValue list = entry.find(option) ? *entry.find(option) : JsonValue::array();
  list.items.push_back(std::move(on));
  entry.set(option, std::move(list));
}

}  // namespace

std::vector<TaskId> Workload::some_tasks(int most, const char* condition) {
  const std::vector<TaskId> all =
      db_.integers(std::string("SELECT id FROM jq_task WHERE ") + condition + " ORDER BY id");
  std::set<TaskId> some;
  for (int left = all.empty() ? 0 : dice_.between(1, most); left > 0; --left) {
    some.insert(dice_.pick(all));
  }
  return {some.begin(), some.end()};
}

void Workload::set_needs(JsonValue& entry) {
  switch (dice_.below(is_uniform_ ? 100 : 10)) {
    case 0:
      set(entry, "cpus", dice_.between(2, 3));
      break;
    case 1:
      set(entry, "memory", std::format("{}G", dice_.between(1, 4)));
      break;
    case 2:
      set(entry, "gpus", 0.5 * (1 << dice_.below(3)));
      break;
    case 3:
      set(entry, "gpus", 1);
      set(entry, "ranks", dice_.between(1, 3));
      break;
    case 4:
    case 5:
      set(entry, "ranks", dice_.between(2, 5));
      break;
    default:
      break;
  }
}

JsonValue Workload::task() {
  JsonValue entry = parse_json(R"({"command": ["true"]})");
  set(entry, "priority", dice_.below(3));
  set(entry, "delay", dice_.one_in(8) ? "3s" : "0s");
  set(entry, "hold", dice_.one_in(20));
  set(entry, "retries", dice_.below(3));
  set(entry, "keep", dice_.between(1, 2));
  set(entry, "preempt", dice_.one_in(4));
  set(entry, "preemptible", dice_.one_in(3));
  set_needs(entry);
  if (dice_.one_in(is_uniform_ ? 50 : 5)) {
    set(entry, "group", "limited");
    set(entry, "limit", group_limit);
  }
  if (dice_.one_in(15)) {
    set(entry, "deadline", std::format("{}s", dice_.between(2, 30)));
  }
  if (dice_.one_in(10)) {
    set(entry, "skip-code", 1);
  }
  if (dice_.one_in(3)) {
    constexpr std::array kinds{"after", "after-any", "after-failure"};
    for (const TaskId other : some_tasks(2)) {
      add_dependency(entry, dice_.pick(kinds), JsonValue::number(std::to_string(other)));
    }
  }
  if (dice_.one_in(12)) {
    for (const TaskId other : some_tasks(1, "state <> 'failed' AND state <> 'cancelled'")) {
      set(entry, "from-checkpoint", other);
    }
  }
  return entry;
}

std::vector<JsonValue> Workload::entries() {
  std::vector<JsonValue> entries(dice_.between(1, is_uniform_ ? 10 : 4));
  const auto name = [](int line) { return JsonValue::string(std::format("line-{}", line)); };
  for (int line = 0; JsonValue& entry : entries) {
    entry = task();
    entry.set("name", name(line++));
    // Now and then this closes a cycle, and all must be refused.
    if (entries.size() > 1 && dice_.one_in(6)) {
      add_dependency(entry, "after", name(dice_.below(entries.size())));
    }
  }
  return entries;
}

std::string Workload::batch() {
  return JsonValue::array(entries()).dump();
}

std::string Workload::urgent_task(int priority) {
  JsonValue entry = parse_json(R"({"command": ["true"], "preempt": true})");
  set(entry, "priority", priority);
  set_needs(entry);
  if (dice_.one_in(4)) {
    set(entry, "group", "limited");
    set(entry, "limit", group_limit);
  }
  return JsonValue::array({entry}).dump();
}

std::string Workload::children() {
  std::vector<JsonValue> children = entries();
  children.resize(std::min<std::size_t>(children.size(), dice_.below(4)));
  for (JsonValue& child : children) {
    set(child, "ephemeral", dice_.one_in(3));
    set(child, "retry-with-parent", dice_.pick(names_of<WithParent>));
  }
  return JsonValue::array(std::move(children)).dump();
}

}  // namespace jobq::simulation
