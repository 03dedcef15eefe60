#include "jobs/sweep/trials.hpp"

#include <algorithm>
#include <cmath>

#include "base/json_value.hpp"
#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

const JsonValue& member_of(const JsonValue& object, std::string_view name) {
  static const JsonValue null;
  const JsonValue* member = object.find(name);
  return member == nullptr ? null : *member;
}

/// Numbers that are not finite come as strings.
std::optional<double> number_in(const JsonValue* value) {
  const std::optional<double> number = value == nullptr ? std::nullopt : read_number(value->text);
  return number && (value->is(JsonValue::Kind::number) || !std::isfinite(*number)) ? number
                                                                                   : std::nullopt;
}

std::int64_t integer_in(const JsonValue& object, std::string_view name) {
  return read_whole_number(member_of(object, name).text).value_or(0);
}

Trial::State state_named(std::string_view name) {
  using enum Trial::State;
  for (const auto& [known, state] : {std::pair{"succeeded", succeeded},
                                     {"failed", failed},
                                     {"cancelled", cancelled},
                                     {"skipped", stopped}}) {
    if (name == known) {
      return state;
    }
  }
  return unfinished;
}

std::optional<double> score_of(const JsonValue& child, const std::string& metric) {
  const JsonValue& result = member_of(child, "result");
  for (const JsonValue* source :
       {find_by_path(result, metric), child.find("last_value"), result.find("value")}) {
    if (const std::optional<double> score = number_in(source)) {
      return score;
    }
  }
  return std::nullopt;
}

Trial read_trial(const JsonValue& child, const Settings& settings) {
  const JsonValue& error = member_of(child, "error");
  Trial trial{.id = integer_in(child, "id"),
              .state = state_named(member_of(child, "state").text),
              .point = point_of(settings.space, member_of(child, "params")),
              .score = score_of(child, settings.goal.metric),
              .error = error.is(JsonValue::Kind::string) ? error.text : "",
              .started_at = number_in(child.find("started_at")),
              .finished_at = number_in(child.find("finished_at")),
              .is_stopping = member_of(child, "stopping").text == "true",
              .has_checkpoint = member_of(child, "has_checkpoint").text == "true"};
  for (const JsonValue& milestone : member_of(child, "milestones").items) {
    trial.milestones.push_back({.value = number_in(milestone.find("value")).value_or(NAN),
                                .order = integer_in(milestone, "order")});
  }
  trial.milestones.resize(std::min(trial.milestones.size(), settings.rungs.size()));
  return trial;
}

}  // namespace

std::vector<Trial> read_trials(std::string_view inputs, const Settings& settings) {
  // A result may be as deep as any JSON, and lies two levels down.
  const JsonValue entries = parse_json(inputs, deepest_json + 2);
  std::vector<Trial> trials;
  for (const JsonValue& entry : entries.items) {
    if (member_of(entry, "kind").text == "child") {
      trials.push_back(read_trial(entry, settings));
    }
  }
  return trials;
}

}  // namespace jobq::sweep
