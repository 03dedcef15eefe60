#include "clients/display/sweeps.hpp"

#include <algorithm>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "queue/store/read/history.hpp"

namespace jobq::display {
namespace {

std::string word_in(const JsonValue& object, std::string_view name) {
  const JsonValue& value = member_of(object, name);
  return value.is(JsonValue::Kind::null) ? "" : value.word();
}

std::int64_t integer_in(const JsonValue& object, std::string_view name) {
  return read_integer(member_of(object, name).text).value_or(0);
}

JsonValue without_members(JsonValue object, std::initializer_list<std::string_view> names) {
  std::erase_if(object.items,
                [&](const JsonValue& member) { return std::ranges::count(names, member.key) > 0; });
  return object;
}

}  // namespace

const JsonValue& member_of(const JsonValue& object, std::string_view name) {
  static const JsonValue none;
  const JsonValue* member = object.find(name);
  return member ? *member : none;
}

Objective goal_of(const store::ViewRow& sweep) {
  const std::string goal = word_in(sweep["params"], "goal");
  return {.metric = goal.substr(0, goal.rfind(':')), .maximise = goal.ends_with(":max")};
}

std::string describe_trial(const store::ViewRow& sweep) {
  const JsonValue& entry = member_of(sweep["params"], "trial");
  store::ViewRow trial;
  for (const char* column : {"job", "command", "params"}) {
    trial.json.set(column, member_of(entry, column));
  }
  return trial["command"].is(JsonValue::Kind::string) ? trial.text("command")
                                                      : describe_program(trial);
}

std::string summarise_search(const store::ViewRow& sweep) {
  return word_in(sweep["params"], "goal") + " of " + describe_trial(sweep);
}

JsonValue search_settings(const store::ViewRow& sweep) {
  return without_members(shown_params(sweep), {"goal", "space", "trial"});
}

JsonValue trial_options(const store::ViewRow& sweep) {
  return without_members(member_of(sweep["params"], "trial"), {"job", "command", "params", "env"});
}

Standing read_standing(store::Store& store, const store::ViewRow& sweep) {
  // A task has no result of its own while an attempt runs.
  const JsonValue result = store::latest_result(store, sweep.integer("id"));
  const JsonValue& trials = member_of(result, "trials");
  const bool is_over = has_ended(sweep.state());
  Standing standing{.metric = goal_of(sweep).metric,
                    .total = integer_in(sweep["params"], "trials"),
                    .unfinished = is_over ? 0 : integer_in(trials, "unfinished"),
                    .succeeded = integer_in(trials, "succeeded"),
                    .stopped = integer_in(trials, "stopped"),
                    .failed = integer_in(trials, "failed"),
                    .why_ended = is_over ? word_in(result, "ended") : ""};
  const std::vector<JsonValue>& kept = member_of(result, "kept").items;
  for (const JsonValue& leader : member_of(result, "leaders").items) {
    standing.leaders.push_back(
        {.id = integer_in(leader, "id"),
         .score = store::number_of(member_of(leader, "score")).value_or(0),
         .params = member_of(leader, "params"),
         .keeps_checkpoints =
             std::ranges::count(kept, member_of(leader, "id").text, &JsonValue::text) > 0});
  }
  return standing;
}

std::string summarise_standing(const Standing& standing) {
  std::string text = std::format("{}/{} trials", standing.ended(), standing.total);
  if (!standing.leaders.empty()) {
    const Standing::Leader& best = standing.leaders.front();
    text +=
        std::format(", best {}={} (task {})", standing.metric, format_number(best.score), best.id);
  }
  return text;
}

std::string describe_trials(const Standing& standing) {
  std::vector<std::string> ends;
  for (const auto& [count, how] :
       {std::pair(standing.succeeded, "succeeded"), std::pair(standing.stopped, "stopped early"),
        std::pair(standing.failed, "failed")}) {
    if (count > 0) {
      ends.push_back(std::format("{} {}", count, how));
    }
  }
  return std::format(
      "{} of {} ended{}{}", standing.ended(), standing.total,
      ends.empty() ? "" : " (" + join(ends, ", ") + ")",
      standing.unfinished > 0 ? std::format(", {} under way", standing.unfinished) : "");
}

}  // namespace jobq::display
