#include "workers/run/inputs_file.hpp"

#include <format>

#include "base/errors.hpp"
#include "base/json_value.hpp"
#include "base/text.hpp"
#include "queue/model/metrics.hpp"

namespace jobq::workers {
namespace {

JsonValue text_or_null(const std::string& value) {
  return value.empty() ? JsonValue() : JsonValue::string(value);
}

JsonValue stored_json(const std::string& value) {
  try {
    return value.empty() ? JsonValue() : parse_json(value);
  } catch (const UserError& error) {
    throw UserError("the record of one of its inputs is damaged, at " + quote(value) + ": " +
                    error.what());
  }
}

JsonValue metric_json(double value) {
  const std::optional<std::string_view> name = non_finite_name(value);
  return name ? JsonValue::string(std::string(*name)) : JsonValue::number(std::format("{}", value));
}

JsonValue seconds_or_null(const std::optional<Instant>& time) {
  return time ? metric_json(std::chrono::duration<double>(time->time_since_epoch()).count())
              : JsonValue();
}

void add_progress(JsonValue& entry, const ChildProgress& progress) {
  JsonValue milestones = JsonValue::array();
  for (const Milestone& milestone : progress.milestones) {
    JsonValue& reached = milestones.items.emplace_back(JsonValue::object());
    reached.set("value", metric_json(milestone.value));
    reached.set("order", JsonValue::number(std::to_string(milestone.order)));
  }
  entry.set("milestones", std::move(milestones));
  entry.set("last_value", progress.last_value ? metric_json(*progress.last_value) : JsonValue());
  entry.set("started_at", seconds_or_null(progress.started_at));
  entry.set("finished_at", seconds_or_null(progress.finished_at));
  entry.set("stopping", JsonValue::boolean(progress.is_stopping));
  entry.set("has_checkpoint", JsonValue::boolean(progress.has_checkpoint));
}

}  // namespace

std::string inputs_json(const std::vector<Input>& inputs) {
  std::string json = "[";
  JsonValue entry = JsonValue::object();
  for (const Input& input : inputs) {
    entry.items.clear();
    entry.set("id", JsonValue::number(std::to_string(input.id)));
    entry.set("name", text_or_null(input.name));
    entry.set("job", text_or_null(input.job));
    entry.set("kind", text_or_null(input.kind));
    entry.set("state", text_or_null(std::string(name_of(input.state))));
    entry.set("params", stored_json(input.params));
    entry.set("result", stored_json(input.result));
    entry.set("error", text_or_null(input.error));
    entry.set("output", text_or_null(input.output));
    entry.set("checkpoint", text_or_null(input.checkpoint));
    entry.set("rented", JsonValue::boolean(input.was_rented));
    if (input.progress) {
      add_progress(entry, *input.progress);
    }
    json += json.size() > 1 ? "," : "";
    entry.dump_to(json);
  }
  return json + "]\n";
}

}  // namespace jobq::workers
