#include "jobs/workflow/language/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/json.hpp"
#include "jobs/workflow/language/regex.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

using Value = const Json&;

Json number(double value) {
  if (!std::isfinite(value)) {
    throw Error("the answer is not a finite number");
  }
  const bool is_whole = value == std::trunc(value) && std::abs(value) < 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

double as_number(Value value) {
  if (!value.is_number()) {
    throw Error(excerpt(dump(value)) + " is not a number");
  }
  return value.get<double>();
}

bool as_truth(Value value) {
  if (!value.is_boolean()) {
    throw Error(excerpt(dump(value)) + " is neither true nor false");
  }
  return value.get<bool>();
}

double to_number(Value value) {
  const std::optional<double> read = read_number(trim(text_of(value)));
  return read ? *read : as_number(value);
}

Json from_json(Value text) {
  Json value = read_json(text_of(text));
  if (value.is_discarded()) {
    throw Error(quote(text_of(text)) + " is not JSON");
  }
  return value;
}

Json member(Value whole, Value key) {
  const std::string name = text_of(key);
  const double index = read_number(name).value_or(-1);
  if (whole.is_array() && index >= 0 && index < static_cast<double>(whole.size())) {
    return whole[static_cast<std::size_t>(index)];
  }
  if (!whole.is_object() || !whole.contains(name)) {
    throw Unresolved(excerpt(dump(whole)) + " has no " + quote(name));
  }
  return whole[name];
}

/// Paths of names and indices alone, as in `$.runs[0]['top-1']`.
Json json_path(Value text, Value path) {
  const std::string whole = text_of(path);
  if (!whole.starts_with('$') || whole.find_first_of("*?:,") != std::string::npos ||
      whole.find("..") != std::string::npos) {
    throw Error("the path " + quote(whole) + " is not supported; use one like $.runs[0].loss");
  }
  Json value = from_json(text);
  constexpr std::string_view marks = ".[]'\"";
  for (std::size_t at = whole.find_first_not_of(marks, 1); at != std::string::npos;) {
    const bool is_quoted = whole[at - 1] == '\'' || whole[at - 1] == '"';
    const std::size_t end =
        is_quoted ? whole.find(whole[at - 1], at) : whole.find_first_of(marks, at);
    value = member(value, whole.substr(at, end - at));
    at = whole.find_first_not_of(marks, end);
  }
  return value;
}

bool matches(Value text, Value pattern) {
  return regex_matches(text_of(text), text_of(pattern));
}

bool is_less(Value left, Value right) {
  return left.is_string() && right.is_string() ? left < right : as_number(left) < as_number(right);
}

Json add(Value left, Value right) {
  return left.is_string() || right.is_string() ? Json(text_of(left) + text_of(right))
                                               : number(as_number(left) + as_number(right));
}

bool is_in(Value item, Value list) {
  return list.is_object() ? list.contains(text_of(item))
                          : std::ranges::find(list, item) != list.end();
}

const std::map<std::string_view, Json (*)(Value)> of_one = {
    {"asInt", [](Value x) { return number(std::trunc(to_number(x))); }},
    {"int", [](Value x) { return number(std::trunc(to_number(x))); }},
    {"asFloat", [](Value x) { return number(to_number(x)); }},
    {"float", [](Value x) { return number(to_number(x)); }},
    {"string", [](Value x) { return Json(text_of(x)); }},
    {"trim", [](Value x) { return Json(std::string(trim(text_of(x)))); }},
    {"len", [](Value x) { return Json(x.is_structured() ? x.size() : text_of(x).size()); }},
    {"toJson", [](Value x) { return Json(dump(x)); }},
    {"fromJSON", from_json},
};

const std::map<std::string_view, Json (*)(Value, Value)> of_two = {
    {"==", [](Value x, Value y) { return Json(x == y); }},
    {"!=", [](Value x, Value y) { return Json(x != y); }},
    {"<", [](Value x, Value y) { return Json(is_less(x, y)); }},
    {">", [](Value x, Value y) { return Json(is_less(y, x)); }},
    {"<=", [](Value x, Value y) { return Json(!is_less(y, x)); }},
    {">=", [](Value x, Value y) { return Json(!is_less(x, y)); }},
    {"=~", [](Value x, Value y) { return Json(matches(x, y)); }},
    {"!~", [](Value x, Value y) { return Json(!matches(x, y)); }},
    {"in", [](Value x, Value y) { return Json(is_in(x, y)); }},
    {"contains",
     [](Value x, Value y) { return Json(text_of(x).find(text_of(y)) != std::string::npos); }},
    {"startsWith", [](Value x, Value y) { return Json(text_of(x).starts_with(text_of(y))); }},
    {"endsWith", [](Value x, Value y) { return Json(text_of(x).ends_with(text_of(y))); }},
    {"+", add},
    {"-", [](Value x, Value y) { return number(as_number(x) - as_number(y)); }},
    {"*", [](Value x, Value y) { return number(as_number(x) * as_number(y)); }},
    {"/", [](Value x, Value y) { return number(as_number(x) / as_number(y)); }},
    {"%", [](Value x, Value y) { return number(std::fmod(as_number(x), as_number(y))); }},
    {"[]", member},
    {"jsonpath", json_path},
};

Json value_of(const Expression& expression, const Scope& scope);

Json operate(const std::string& name, const std::vector<Expression>& operands, const Scope& scope) {
  const auto operand = [&](std::size_t index) { return value_of(operands.at(index), scope); };
  if (name == "true" || name == "false") {
    return name == "true";
  }
  if (name == "!") {
    return !as_truth(operand(0));
  }
  if (name == "&&" || name == "||") {
    const bool first = as_truth(operand(0));
    return first == (name == "||") ? first : as_truth(operand(1));
  }
  if (name == "?") {
    return operand(as_truth(operand(0)) ? 1 : 2);
  }
  if (name == "??") {
    try {
      return operand(0);
    } catch (const Unresolved&) {
      return operand(1);
    }
  }
  if (name == "list") {
    Json items = Json::array();
    for (const Expression& item : operands) {
      items.push_back(value_of(item, scope));
    }
    return items;
  }
  return operands.size() == 1 ? of_one.at(name)(operand(0))
                              : of_two.at(name)(operand(0), operand(1));
}

Json value_of(const Expression& expression, const Scope& scope) {
  switch (expression.kind) {
    case Expression::Kind::text:
      return expression.word;
    case Expression::Kind::number:
      return number(read_number(expression.word).value());
    case Expression::Kind::variable:
      return scope.value(expression.word);
    case Expression::Kind::operation:
      break;
  }
  Json value = operate(expression.word, expression.operands, scope);
  // Each toJson within another may double the text.
  if (value.is_string() && value.get_ref<const std::string&>().size() > limits::expanded_bytes) {
    throw Error(quote(expression.word) + " gives text over the limit of 16M; use an artifact");
  }
  return value;
}

}  // namespace

void check_function(const std::string& name, std::size_t arguments) {
  if (!of_one.contains(name) && !of_two.contains(name)) {
    throw Error("the function " + quote(name) + " is not supported; there are jsonpath, " +
                join(keys_of(of_one), ", "));
  }
  if (arguments != (of_one.contains(name) ? 1U : 2U)) {
    throw Error(name + " takes " + (of_one.contains(name) ? "one argument" : "two arguments"));
  }
}

std::string evaluate(const Expression& expression, const Scope& scope) {
  return text_of(value_of(expression, scope));
}

bool holds(const Expression& condition, const Scope& scope) {
  return as_truth(value_of(condition, scope));
}

}  // namespace jobq::workflow
