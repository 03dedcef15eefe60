#include "workers/run/supervision_event.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/intake/values.hpp"

namespace jobq::workers {
namespace {

const std::vector<JsonValue>& elements_of(const JsonValue& value) {
  if (!value.is(JsonValue::Kind::array)) {
    throw UsageError(quote(value.key) + " must be an array, not " + quote(value.dump()));
  }
  return value.items;
}

Wake wake_from(const JsonValue& value) {
  if (!value.is(JsonValue::Kind::object)) {
    throw UsageError(R"('wake' must be an object, such as {} or {"metric": "loss", "steps": [1]})");
  }
  Wake wake;
  for (const JsonValue& member : value.items) {
    if (member.key == "metric") {
      wake.metric = member.text;
    } else if (member.key == "steps") {
      for (const JsonValue& step : elements_of(member)) {
        wake.steps.push_back(intake::read_whole_number(step.text).value_or(-1));
      }
    } else {
      throw UsageError("'wake' takes 'metric' and 'steps', not " + quote(member.key));
    }
  }
  return wake;
}

ChildStop child_stop_from(const JsonValue& value) {
  const JsonValue* child = value.find("child");
  const JsonValue* reason = value.find("reason");
  if (child == nullptr || reason == nullptr) {
    throw UsageError("each entry of 'stop' needs a 'child' and a 'reason'");
  }
  return {.child = intake::task_id_from(*child), .reason = reason->word()};
}

}  // namespace

bool is_supervision_key(std::string_view key) {
  return key == "wake" || key == "stop" || key == "discard" || key == "stand_in";
}

void read_supervision(const JsonValue& member, Supervision& supervision) {
  if (member.key == "wake") {
    supervision.wake = wake_from(member);
  } else if (member.key == "stop") {
    std::ranges::transform(elements_of(member), std::back_inserter(supervision.stops),
                           child_stop_from);
  } else if (member.key == "discard") {
    std::ranges::transform(elements_of(member), std::back_inserter(supervision.discards),
                           intake::task_id_from);
  } else {
    supervision.stand_in = intake::task_id_from(member);
  }
  intake::check_supervision(supervision);
}

}  // namespace jobq::workers
