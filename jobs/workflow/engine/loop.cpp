#include "jobs/workflow/engine/loop.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include <jobq/json.hpp>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/json.hpp"
#include "jobs/workflow/language/amounts.hpp"
#include "jobs/workflow/language/evaluate.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

void check_count(std::size_t count, int line) {
  if (count > limits::steps) {
    throw Error("the loop has " + std::to_string(count) + " items, over the limit of 100,000",
                line);
  }
}

/// `format` holds one conversion of a whole number, as in run-%03d.
std::string formatted(const std::string& format, long long number, int line) {
  const std::size_t start = format.find('%');
  const std::size_t letter = format.find_first_not_of("0123456789", start + 1);
  if (start == std::string::npos || letter == std::string::npos || letter - start > 4 ||
      std::string_view("dxXo").find(format[letter]) == std::string_view::npos ||
      format.find('%', letter) != std::string::npos) {
    throw Error("the format " + quote(format) + " needs one %d, %x, %X or %o, as in run-%03d",
                line);
  }
  const std::string conversion = format.substr(start, letter - start) + "ll" + format[letter];
  std::array<char, 1024> digits{};
  std::snprintf(digits.data(), digits.size(), conversion.c_str(), number);
  return format.substr(0, start) + digits.data() + format.substr(letter + 1);
}

std::vector<Scope> items_of_sequence(const Node& sequence, const Scope& scope) {
  constexpr std::int64_t most = 1'000'000'000'000'000;
  const std::int64_t start = whole_number(sequence["start"], scope, -most, most).value_or(0);
  const std::int64_t end = whole_number(sequence["end"], scope, -most, most).value_or(start);
  const std::int64_t count =
      whole_number(sequence["count"], scope, 0, most).value_or(std::abs(end - start) + 1);
  check_count(static_cast<std::size_t>(count), sequence.line);
  const std::string format = sequence["format"] ? scope.fill(sequence["format"]) : "%d";
  std::vector<Scope> items;
  for (std::int64_t index = 0; index < count; ++index) {
    const std::int64_t number = end < start ? start - index : start + index;
    items.push_back({&scope, {{"item", formatted(format, number, sequence["format"].line)}}});
  }
  return items;
}

// The task protocol's JSON keeps a number as it was written, where a library would respell it.
std::string word_of(const task::Json& value) {
  return value.text().starts_with('"') ? value.as<std::string>() : value.text();
}

std::vector<Scope> items_of_list(const Node& field, const Scope& scope) {
  const std::string text = scope.fill(field);
  const Json list = read_json(text);
  if (!list.is_array() || !trim(text).starts_with('[')) {
    throw Error(quote(field.key) + " must be a list in JSON, but is " + quote(text), field.line);
  }
  check_count(list.size(), field.line);
  std::vector<Scope> items;
  for (const task::Json& value : task::Json::from_text(text).items()) {
    Scope item{&scope, {{"item", word_of(value)}}};
    for (const auto& [key, member] :
         value.text().starts_with('{') ? value.fields() : task::Fields()) {
      item.values["item." + key] = word_of(member);
    }
    items.push_back(std::move(item));
  }
  return items;
}

}  // namespace

std::vector<Scope> items_of(const Step& step, const Scope& scope) {
  if (const Node& sequence = step.node["withSequence"]) {
    return items_of_sequence(sequence, scope);
  }
  return items_of_list(step.node["withItems"] ? step.node["withItems"] : step.node["withParam"],
                       scope);
}

std::string item_label(std::size_t index, const Scope& item) {
  std::string label = excerpt(item.value("item"), 40);
  std::erase_if(label, [](char letter) { return letter == '{' || letter == '}' || letter == '"'; });
  std::ranges::replace(label, '/', '_');
  return "(" + std::to_string(index) + ":" + label + ")";
}

std::string reason_to_skip(const Step& step, const Scope& scope) {
  const Node& when = step.node["when"];
  const std::string condition = scope.fill(when);
  const bool runs = trim(when.text).empty() || at_line(when.line, [&] {
                      return holds(parse_expression(condition, Dialect::when), scope);
                    });
  return runs ? "" : "when " + quote(trim(condition)) + " is false";
}

std::string reason_to_skip_all(const Step& step, const Scope& scope) {
  for (const auto& [variable, line] : variables_under(step.node["when"])) {
    if (variable.starts_with("item")) {
      return "";
    }
  }
  return reason_to_skip(step, scope);
}

}  // namespace jobq::workflow
