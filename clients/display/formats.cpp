#include "clients/display/formats.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <format>
#include <set>

#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/metrics.hpp"
#include "queue/model/placeholder_syntax.hpp"
#include "queue/store/read/metrics.hpp"

namespace jobq::display {
namespace {

/// Spares the quotes round placeholders, `=` and other alphabets, as it is only for reading.
std::string shown_word(std::string_view word) {
  const bool is_plain =
      !word.empty() && word.find_first_of(" \t\r\n'\"\\$`*?[]()<>|&;#~!") == std::string::npos;
  return is_plain ? std::string(word) : sh_word(word);
}

std::string describe_value(const JsonValue& value, bool rounded) {
  const bool is_fraction =
      value.is(JsonValue::Kind::number) && value.text.find('.') != std::string::npos;
  if (rounded && is_fraction) {
    return format_number(store::number_of(value));
  }
  return value.is(JsonValue::Kind::string) ? shown_word(value.text) : value.word();
}

}  // namespace

Colour colour_of(TaskState state) {
  switch (state) {
    case TaskState::running:
      return Colour::cyan;
    case TaskState::succeeded:
      return Colour::green;
    case TaskState::failed:
      return Colour::red;
    case TaskState::held:
      return Colour::yellow;
    case TaskState::cancelled:
    case TaskState::skipped:
      return Colour::dim;
    default:
      return Colour::plain;
  }
}

std::string describe_program(const store::ViewRow& task) {
  JsonValue params = shown_params(task);
  std::set<std::string> mentioned;
  const Lookup lookup = [&](std::string_view name) -> std::optional<std::string> {
    const JsonValue* value = params.find(name);
    if (!value) {
      return std::nullopt;
    }
    mentioned.emplace(name);
    return value->word();
  };
  std::vector<std::string> words;
  for (const JsonValue& word : task["command"].items) {
    words.push_back(shown_word(replace_braces(word.text, lookup)));
  }
  std::erase_if(params.items,
                [&](const JsonValue& param) { return mentioned.contains(param.key); });

  std::string program = task.has("job") ? task.text("job") : join(words, " ");
  if (program.starts_with("{jq.python} -m jobq_client.run ")) {
    program = "a Python function";
  }
  if (params.items.empty()) {
    return program;
  }
  return program + (task.has("job") ? " " : " # ") + describe_pairs(params);
}

JsonValue shown_params(const store::ViewRow& task) {
  JsonValue params = task["params"];
  if (task.has("job")) {
    std::erase_if(params.items, [](const JsonValue& param) { return param.key.starts_with('_'); });
  }
  return params;
}

std::string describe_metrics(store::Store& store, TaskId task,
                             const std::vector<std::string>& names) {
  std::vector<std::string> pairs;
  for (const std::string& name : names) {
    if (const std::optional<double> value = store::last_value(store.database(), task, name)) {
      pairs.push_back(name + '=' + format_number(value));
    }
  }
  return join(pairs, " ");
}

std::string describe_pairs(const JsonValue& object, bool rounded) {
  std::vector<std::string> pairs;
  pairs.reserve(object.items.size());
  for (const JsonValue& member : object.items) {
    pairs.push_back(member.key + '=' + describe_value(member, rounded));
  }
  return join(pairs, " ");
}

std::string describe_counts(const store::StateCounts& counts) {
  std::vector<std::string> parts;
  for (const auto& [state, count] : counts) {
    if (count > 0) {
      parts.push_back(std::format("{} {}", count, name_of(state)));
    }
  }
  return join(parts, ", ");
}

std::string describe_run_time(const store::ViewRow& row, Instant now) {
  const std::optional<Instant> start = row.time("started_at");
  return start
             ? format_duration(std::max(row.time("finished_at").value_or(now) - *start, Millis(0)))
             : "";
}

std::string format_time(std::optional<Instant> time) {
  if (!time) {
    return {};
  }
  const std::time_t seconds = std::chrono::system_clock::to_time_t(*time);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%F %T", ::localtime_r(&seconds, &parts))};
}

std::string format_number(std::optional<double> number) {
  if (!number) {
    return {};
  }
  const auto name = non_finite_name(*number);
  return name ? std::string(*name) : std::format("{:.6g}", *number);
}

std::string format_percent(std::optional<double> percent) {
  return percent ? std::format("{:.0f}%", *percent) : "";
}

std::string format_bytes(std::optional<double> bytes) {
  return bytes ? format_size(std::llround(std::min(*bytes, 1e18))) : "";
}

std::string describe_ids(const std::vector<TaskId>& ids) {
  constexpr std::size_t most_parts = 8;
  std::vector<std::string> parts;
  for (auto first = ids.begin(); first != ids.end();) {
    if (parts.size() == most_parts) {
      return std::format("{} and {} more", join(parts, ", "), ids.end() - first);
    }
    auto last = std::adjacent_find(first, ids.end(), [](TaskId a, TaskId b) { return a + 1 != b; });
    last = std::min(last, ids.end() - 1);
    parts.push_back(first == last ? std::to_string(*first) : std::format("{}-{}", *first, *last));
    first = last + 1;
  }
  return join(parts, ", ");
}

}  // namespace jobq::display
