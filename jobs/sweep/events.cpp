#include "jobs/sweep/events.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

JsonValue json_object(std::initializer_list<std::pair<std::string, JsonValue>> members) {
  JsonValue object = JsonValue::object();
  for (const auto& [name, value] : members) {
    object.set(name, value);
  }
  return object;
}

template <typename Item, typename Convert>
JsonValue json_array(const std::vector<Item>& items, const Convert& convert) {
  JsonValue array = JsonValue::array();
  std::ranges::transform(items, std::back_inserter(array.items), convert);
  return array;
}

constexpr auto json_integer = [](std::integral auto value) {
  return JsonValue::number(std::to_string(value));
};

JsonValue entry_at(const Point& point, const Settings& settings, std::int64_t sweep) {
  JsonValue entry = settings.trial;
  const JsonValue* fixed = entry.find("params");
  JsonValue params = fixed == nullptr ? JsonValue::object() : *fixed;
  params.set_all(params_at(settings.space, point).items);
  entry.set("params", std::move(params));
  if (entry.find("group") == nullptr) {
    entry.set("group", JsonValue::string("sweep-" + std::to_string(sweep)));
  }
  entry.set("retry_with_parent", JsonValue::string("unless-succeeded"));
  return entry;
}

JsonValue result_of(const Decision& decision, const Settings& settings) {
  const auto describe = [&](const Trial& trial, const char* id_key) {
    return json_object({{id_key, json_integer(trial.id)},
                        {"score", json_float(trial.score.value_or(0))},
                        {"params", trial.point ? params_at(settings.space, *trial.point)
                                               : parse_json(trial.params)}});
  };
  JsonValue result =
      decision.leaders.empty() ? JsonValue::object() : describe(decision.leaders.front(), "best");
  result.set("leaders", json_array(decision.leaders,
                                   [&](const Trial& trial) { return describe(trial, "id"); }));
  result.set("kept", json_array(decision.kept, json_integer));
  const Tally& tally = decision.tally;
  result.set("trials", json_object({{"total", json_integer(settings.trials)},
                                    {"added", json_integer(tally.added())},
                                    {"unfinished", json_integer(tally.unfinished)},
                                    {"succeeded", json_integer(tally.succeeded)},
                                    {"stopped", json_integer(tally.stopped)},
                                    {"failed", json_integer(tally.failed)}}));
  if (!decision.why_ended.empty()) {
    result.set("ended", JsonValue::string(decision.why_ended));
  }
  return result;
}

double progress_of(const Decision& decision, const Settings& settings) {
  if (!decision.why_ended.empty()) {
    return 1;
  }
  const std::size_t planned = std::max(settings.trials, decision.tally.added());
  return static_cast<double>(decision.tally.ended()) / static_cast<double>(planned);
}

}  // namespace

JsonValue wake_for(const Settings& settings) {
  return json_object({{"metric", JsonValue::string(settings.goal.metric)},
                      {"steps", json_array(settings.rungs, json_integer)}});
}

std::string events_of(const Decision& decision, const Settings& settings, std::int64_t sweep) {
  std::string lines;
  const auto emit = [&](const char* name, const JsonValue& value) {
    if (!value.is(JsonValue::Kind::array) || !value.items.empty()) {
      lines += json_object({{name, value}}).dump() + '\n';
    }
  };
  emit("result", result_of(decision, settings));
  emit("progress", json_float(progress_of(decision, settings)));
  emit("stop", json_array(decision.stops, [](const Stop& stop) {
         return json_object(
             {{"child", json_integer(stop.child)}, {"reason", JsonValue::string(stop.reason)}});
       }));
  emit("discard", json_array(decision.discarded, json_integer));
  emit("spawn", json_array(decision.new_trials,
                           [&](const Point& point) { return entry_at(point, settings, sweep); }));
  if (!decision.leaders.empty()) {
    emit("stand_in", json_integer(decision.leaders.front().id));
  }
  if (decision.tally.unfinished > 0) {
    emit("wake", wake_for(settings));
  }
  return lines;
}

std::string outline_of(const Settings& settings) {
  JsonValue values = JsonValue::object();
  for (const Dimension& dimension : settings.space) {
    values.set(dimension.name,
               JsonValue::array(dimension.kind == Dimension::Kind::choice
                                    ? dimension.choices
                                    : std::vector{dimension.value_of(dimension.low),
                                                  dimension.value_of(dimension.high)}));
  }
  JsonValue outline = json_object({{"values", values}});
  if (settings.sampler == SamplerKind::grid) {
    outline.set("points", json_integer(static_cast<std::int64_t>(count_points(settings.space))));
  }
  return outline.dump();
}

}  // namespace jobq::sweep
