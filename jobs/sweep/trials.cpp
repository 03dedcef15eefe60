#include "jobs/sweep/trials.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/sweep/json_cursor.hpp"
#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

/// Numbers that are not finite come as strings.
std::optional<double> number_in(const JsonValue& value) {
  const std::optional<double> number = read_number(value.text);
  return number && (value.is(JsonValue::Kind::number) || !std::isfinite(*number)) ? number
                                                                                  : std::nullopt;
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

std::optional<double> score_of(const JsonValue& result, const JsonValue& last_value,
                               const Goal& goal) {
  for (const JsonValue* source :
       {find_by_path(result, goal.metric), &last_value, result.find("value")}) {
    if (const auto score = source == nullptr ? std::nullopt : number_in(*source)) {
      return score;
    }
  }
  return std::nullopt;
}

std::optional<Point> read_point(JsonCursor& json, const Space& space) {
  Point point(space.size(), NAN);
  for (json.enter(); json.has_more();) {
    const auto dimension = std::ranges::find(space, json.take_key(), &Dimension::name);
    if (dimension == space.end()) {
      json.take();
    } else {
      point[static_cast<std::size_t>(dimension - space.begin())] =
          dimension->coordinate_of(json.take_value()).value_or(NAN);
    }
  }
  const bool is_outside = std::ranges::any_of(point, [](double x) { return std::isnan(x); });
  return is_outside ? std::nullopt : std::optional(std::move(point));
}

std::vector<Milestone> read_milestones(JsonCursor& json, std::size_t most) {
  std::vector<Milestone> milestones;
  for (json.enter(); json.has_more();) {
    Milestone& milestone = milestones.emplace_back();
    for (json.enter(); json.has_more();) {
      const std::string_view key = json.take_key();
      const JsonValue value = json.take_value();
      if (key == "value") {
        milestone.value = number_in(value).value_or(NAN);
      } else if (key == "order") {
        milestone.order = read_whole_number(value.text).value_or(0);
      }
    }
  }
  milestones.resize(std::min(milestones.size(), most));
  return milestones;
}

/// Nullopt for a dependency.
std::optional<Trial> read_input(JsonCursor& json, const Settings& settings) {
  Trial trial;
  bool is_child = false;
  JsonValue result;
  JsonValue last_value;
  for (json.enter(); json.has_more();) {
    const std::string_view key = json.take_key();
    if (key == "id") {
      trial.id = read_whole_number(json.take()).value_or(0);
    } else if (key == "kind") {
      is_child = json.take_value().text == "child";
    } else if (key == "state") {
      trial.state = state_named(json.take_value().text);
    } else if (key == "params") {
      JsonCursor again = json;
      trial.point = read_point(json, settings.space);
      trial.params = trial.point ? "" : again.take();
    } else if (key == "result") {
      result = json.take_value();
    } else if (key == "error") {
      const JsonValue error = json.take_value();
      trial.error = error.is(JsonValue::Kind::string) ? error.text : "";
    } else if (key == "milestones") {
      trial.milestones = read_milestones(json, settings.rungs.size());
    } else if (key == "last_value") {
      last_value = json.take_value();
    } else if (key == "started_at") {
      trial.started_at = read_number(json.take());
    } else if (key == "finished_at") {
      trial.finished_at = read_number(json.take());
    } else if (key == "stopping") {
      trial.is_stopping = json.take() == "true";
    } else if (key == "has_checkpoint") {
      trial.has_checkpoint = json.take() == "true";
    } else {
      json.take();
    }
  }
  trial.score = score_of(result, last_value, settings.goal);
  return is_child ? std::optional(std::move(trial)) : std::nullopt;
}

}  // namespace

std::vector<Trial> read_trials(std::string_view inputs, const Settings& settings) {
  JsonCursor json(inputs);
  std::vector<Trial> trials;
  for (json.enter(); json.has_more();) {
    if (std::optional<Trial> trial = read_input(json, settings)) {
      trials.push_back(std::move(*trial));
    }
  }
  return trials;
}

}  // namespace jobq::sweep
