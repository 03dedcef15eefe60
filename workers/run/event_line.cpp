#include "workers/run/event_line.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/json_value.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/model/ports.hpp"
#include "queue/model/sample_names.hpp"
#include "workers/run/supervision_event.hpp"

namespace jobq::workers {
namespace {

using Kind = JsonValue::Kind;

/// Turns the bare words for numbers that JSON lacks into strings.
std::string quote_non_finite(std::string_view line) {
  std::string json;
  json.reserve(line.size());
  bool in_string = false;
  while (!line.empty()) {
    std::size_t length = in_string && line.front() == '\\' ? 2 : 1;
    in_string = in_string != (line.front() == '"');
    std::string_view quotes;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && line.starts_with(word)) {
        length = word.size();
        quotes = "\"";
      }
    }
    json.append(quotes).append(line.substr(0, length)).append(quotes);
    line.remove_prefix(std::min(length, line.size()));
  }
  return json;
}

std::size_t closing_quote(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"';) {
    at += text[at] == '\\' ? 2 : 1;
  }
  return at;
}

/// The text of a member's value, going by quotes and brackets alone, so that nothing is built. It
/// is empty if there is no such member, and runs to the end of a line that is cut short.
std::string_view value_text(std::string_view object, std::string_view quoted_key) {
  std::size_t member = 0;
  std::size_t value = std::string_view::npos;
  std::size_t at = 0;
  for (int depth = 0; at < object.size(); ++at) {
    const char letter = object[at];
    if (letter == '"') {
      at = closing_quote(object, at);
    } else if (letter == '{' || letter == '[') {
      member = ++depth == 1 ? at + 1 : member;
    } else if (depth == 1 && letter == ':') {
      value = trim(object.substr(member, at - member)) == quoted_key ? at + 1 : value;
    } else if (depth == 1 && (letter == ',' || letter == '}')) {
      if (value != std::string_view::npos) {
        break;
      }
      member = at + 1;
    } else if (letter == '}' || letter == ']') {
      --depth;
    }
  }
  return value == std::string_view::npos ? "" : trim(object.substr(value, at - value));
}

/// Succeeding without its children, result or checkpoint would pass off a part of the work as all.
EventLine refused(std::string_view line, const std::string& problem) {
  EventLine event{.problems = {problem}};
  if (!value_text(line, R"("spawn")").empty() || !value_text(line, R"("wake")").empty()) {
    event.fault = "cannot spawn: " + problem;
  } else if (!value_text(line, R"("result")").empty()) {
    event.fault = "its result was refused: " + problem;
  } else if (!value_text(line, R"("checkpoint")").empty()) {
    event.fault = "cannot keep a checkpoint: " + problem;
  }
  return event;
}

template <typename Number>
std::optional<Number> read_whole(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> number_of(const JsonValue& value) {
  if (value.is(Kind::boolean)) {
    return value.text == "true" ? 1 : 0;
  }
  if (value.is(Kind::number)) {
    return read_whole<double>(value.text).value_or(0);  // Only an underflow gets past the parser.
  }
  return value.is(Kind::string) ? non_finite_value(value.text) : std::nullopt;
}

bool is_path(const JsonValue& value) {
  return value.is(Kind::string) && !value.text.empty() &&
         value.text.find('\0') == std::string::npos;
}

class LineReader {
 public:
  EventLine read(const JsonValue& line) {
    for (const JsonValue& member : line.items) {
      if (member.is(Kind::null)) {
        continue;
      }
      if (is_supervision_key(member.key)) {
        event_.supervision.push_back(member);
      } else {
        read_member(member);
      }
    }
    if (event_.source) {
      event_.source->read_to = read_to_;
    }
    if (event_.checkpoint) {
      event_.checkpoint->step = measured_.step;
      event_.checkpoint->keep = keep_;
      event_.checkpoint->metrics = std::move(measured_.metrics);
    } else if (!measured_.metrics.empty()) {
      event_.metrics = std::move(measured_);
    }
    return std::move(event_);
  }

 private:
  void read_member(const JsonValue& member) {
    const std::string& key = member.key;
    if (key == "metrics") {
      read_metrics(member);
    } else if (key == "step") {
      read_step(member);
    } else if (key == "rank") {
      event_.rank = read_count<int>(member).value_or(0);
    } else if (key == "tensorboard") {
      if (require(is_path(member), member, "a path")) {
        event_.source = {.file = member.text};
      }
    } else if (key == "read_to") {
      read_to_ = read_count<std::int64_t>(member);
    } else if (key == "progress") {
      const std::optional<double> fraction = number_of(member);
      if (require(fraction && std::isfinite(*fraction), member, "a number from 0 to 1")) {
        event_.progress = {.fraction = std::clamp(*fraction, 0.0, 1.0)};
      }
    } else if (key == "checkpoint") {
      if (require(is_path(member), member, "a path")) {
        event_.checkpoint = {.path = member.text};
      }
    } else if (key == "part") {
      event_.is_part =
          require(member.is(Kind::boolean), member, "true or false") && member.text == "true";
    } else if (key == "keep") {
      keep_ = read_count<int>(member);
    } else if (key == "result") {
      read_result(member);
    } else if (key == "note" || key == "gpu_fault" || key == "storage_fault" || key == "requeue") {
      read_text(member);
    } else if (key == "ports") {
      read_ports(member);
    } else if (key == "spawn") {
      event_.spawn = member.dump();
    } else {
      event_.problems.push_back(
          "unknown key " + quote(key) +
          did_you_mean(key, {"metrics", "step", "rank", "progress", "checkpoint", "part", "keep",
                             "result", "note", "gpu_fault", "storage_fault", "requeue", "ports",
                             "spawn", "wake", "stop", "discard", "stand_in"}));
    }
  }

  void read_text(const JsonValue& member) {
    if (!require_short_text(member)) {
      return;
    }
    if (member.key == "note") {
      event_.note = {.text = member.text};
    } else if (member.key == "requeue") {
      event_.requeue = member.text;
    } else {
      (member.key == "gpu_fault" ? event_.gpu_fault : event_.storage_fault) = member.text;
    }
  }

  void read_result(const JsonValue& result) {
    std::string json = result.dump();
    if (require(result.is(Kind::object) && json.size() <= longest_result, result,
                "an object of at most 1 MiB (put more in $JQ_OUTPUT)")) {
      event_.result = {.json = std::move(json)};
    } else {
      event_.fault = "its result was refused: " + event_.problems.back();
    }
  }

  void read_metrics(const JsonValue& metrics) {
    if (!require(metrics.is(Kind::object) && metrics.items.size() <= most_metrics, metrics,
                 "an object of at most 100,000 numbers")) {
      return;
    }
    for (const JsonValue& metric : metrics.items) {
      const std::optional<double> number = number_of(metric);
      if (is_sample_name(metric.key)) {
        event_.problems.push_back(reserved_name_complaint(metric.key));
      } else if (require(number.has_value(), metric, "a number")) {
        measured_.metrics[metric.key] = *number;
      }
    }
  }

  void read_ports(const JsonValue& ports) {
    if (!require(ports.is(Kind::object) && ports.items.size() <= most_ports, ports,
                 "an object of at most 64 ports")) {
      return;
    }
    for (const JsonValue& port : ports.items) {
      const int number = port.is(Kind::number) ? read_whole<int>(port.text).value_or(0) : 0;
      if (std::string complaint = port_complaint(port.key, number); !complaint.empty()) {
        event_.problems.push_back(std::move(complaint));
      } else {
        event_.ports = std::move(event_.ports).value_or(protocol::PortsEvent());
        event_.ports->ports[port.key] = number;
      }
    }
  }

  void read_step(const JsonValue& step) {
    std::string_view digits = step.text;
    if (digits.ends_with(".0")) {
      digits.remove_suffix(2);
    }
    measured_.step = read_whole<std::int64_t>(digits);
    require(measured_.step.has_value(), step, "a whole number");
  }

  template <typename Number>
  std::optional<Number> read_count(const JsonValue& member) {
    const Number count = read_whole<Number>(member.text).value_or(-1);
    return require(count >= 0, member, "a whole number from 0") ? std::optional(count)
                                                                : std::nullopt;
  }

  bool require_short_text(const JsonValue& member) {
    return require(member.is(Kind::string) && member.text.size() <= longest_note, member,
                   "a string of at most 4 KiB");
  }

  bool require(bool is_right, const JsonValue& member, std::string_view kind) {
    if (!is_right) {
      event_.problems.push_back(quote(member.key) + " must be " + std::string(kind) + ", not " +
                                quote(member.dump()));
    }
    return is_right;
  }

  EventLine event_;
  protocol::MetricsEvent measured_;
  std::optional<int> keep_;
  std::optional<std::int64_t> read_to_;
};

}  // namespace

EventLine parse_event_line(std::string_view line) {
  if (line.size() > longest_event_line) {
    // Its end was not kept, so it may have held anything.
    const std::string problem = "an event is longer than the limit of 64 MiB; report it in parts";
    return {.problems = {problem}, .fault = problem};
  }
  line = trim(line);
  if (line.empty()) {
    return {};
  }
  // A list of children is set aside, since parsed whole it would take fifty times its size.
  std::string_view children = value_text(line, R"("spawn")");
  children = children.starts_with('[') ? children : line.substr(0, 0);
  if (line.size() - children.size() > longest_event) {
    return refused(line,
                   "an event is longer than the limit of 4 MiB; put large data in $JQ_OUTPUT");
  }
  const std::string rest = std::string(line.begin(), children.begin())
                               .append(children.empty() ? "" : "[]")
                               .append(children.end(), line.end());
  try {
    const JsonValue parsed = parse_json(quote_non_finite(rest), deepest_json, most_json_values);
    if (!parsed.is(Kind::object)) {
      return refused(line, "an event must be a JSON object, not " + quote(line));
    }
    EventLine event = LineReader().read(parsed);
    if (!children.empty()) {
      event.spawn = quote_non_finite(children);
    }
    return event;
  } catch (const JsonError& error) {
    return refused(line, quote(line) + " is not JSON: " + error.what());
  }
}

}  // namespace jobq::workers
