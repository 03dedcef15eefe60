#include "queue/intake/job_parameters.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/placeholder_syntax.hpp"

namespace jobq::intake {
namespace {

using Kind = JsonValue::Kind;

bool is_one_placeholder(const JsonValue& value) {
  return !value.text.empty() && leading_run_placeholder(value.text) == value.text.size();
}

std::optional<JsonValue> as_number(const std::string& text) {
  const std::optional<double> number = read_number(text);
  if (!number || !std::isfinite(*number)) {
    return std::nullopt;
  }
  JsonValue literal = JsonValue::infer(text);
  return literal.is(Kind::number) ? literal : JsonValue::number(std::format("{}", *number));
}

// A command line can give only text, so text that looks like a list or an object is read as one.
JsonValue as_json(const JsonValue& value) {
  const std::string_view text = trim(value.text);
  const bool is_structured = text.starts_with('[') || text.starts_with('{') || text == "null";
  const bool is_text = value.is(Kind::string) && leading_run_placeholder(text) == 0;
  // Two levels are left for the parameters, and for the entry that holds them.
  return is_text && is_structured ? parse_json(text, deepest_json - 2, most_json_values) : value;
}

JsonValue converted(ParameterType type, const JsonValue& value) {
  const auto refusal = [&](std::string_view wanted) {
    return UsageError(std::format("{} is not {}", quote(value.word()), wanted));
  };
  switch (type) {
    case ParameterType::json:
      return as_json(value);
    case ParameterType::integer:
      if (const auto number = read_whole_number(value.text)) {
        return JsonValue::number(std::to_string(*number));
      }
      throw refusal("an integer");
    case ParameterType::number:
      if (auto number = as_number(value.text)) {
        return *number;
      }
      throw refusal("a number");
    case ParameterType::boolean:
      if (const auto truth = read_boolean(value.text)) {
        return JsonValue::boolean(*truth);
      }
      throw refusal("true or false");
    case ParameterType::string:
    case ParameterType::path:
      break;
  }
  if (value.is_container() || value.is(Kind::null)) {
    throw refusal("a string");
  }
  return JsonValue::string(value.text);
}

bool is_choice(const JobParameter& parameter, const JsonValue& value) {
  return std::ranges::any_of(parameter.choices, [&](const JsonValue& choice) {
    return choice.is(Kind::number) && value.is(Kind::number)
               ? read_number(choice.text) == read_number(value.text)
               : choice.dump() == value.dump();
  });
}

std::vector<std::string> choices_of(const JobParameter& parameter) {
  std::vector<std::string> words;
  std::ranges::transform(parameter.choices, std::back_inserter(words), &JsonValue::word);
  return words;
}

std::string resolved_path(const JobParameter& parameter, const std::string& text,
                          const Origin& origin) {
  if (text.empty()) {
    throw UsageError("the path is empty; is a variable unset?");
  }
  if (leading_run_placeholder(text) > 0) {
    return text;
  }
  const fs::path path = absolute_path(text, origin);
  check_text(path.native());
  // A bare word is more often a misspelt choice than a file that an earlier task will make.
  if (std::error_code error; text.find('/') == std::string::npos && !fs::exists(path, error)) {
    const std::vector<std::string> choices = choices_of(parameter);
    const std::string hint = did_you_mean(text, choices);
    throw UsageError(std::format(
        "{} is not {}a file or folder here{}", quote(text),
        choices.empty() ? "" : "one of " + join(choices, ", ") + ", nor ",
        hint.empty() ? "; for one that is yet to be made, write " + quote("./" + text) : hint));
  }
  return path;
}

/// Of a number, or of each in a list, which a command line may write as 1,2,3.
void check_bounds(const JobParameter& parameter, const JsonValue& value) {
  std::vector<std::string> words;
  if (value.is(Kind::array)) {
    std::ranges::transform(value.items, std::back_inserter(words), &JsonValue::word);
  } else {
    words = split(value.word(), ',');
  }
  for (const std::string& word : words) {
    const JsonValue number =
        converted(ParameterType::number, JsonValue::string(std::string(trim(word))));
    if (parameter.minimum && read_number(number.text) < read_number(parameter.minimum->text)) {
      throw UsageError(number.text + " is below the minimum of " + parameter.minimum->text);
    }
    if (parameter.maximum && read_number(number.text) > read_number(parameter.maximum->text)) {
      throw UsageError(number.text + " is above the maximum of " + parameter.maximum->text);
    }
  }
}

}  // namespace

JsonValue typed_value(const JobParameter& parameter, const JsonValue& value) {
  JsonValue typed = converted(parameter.type, value);
  if (parameter.type != ParameterType::path && !parameter.choices.empty() &&
      !is_choice(parameter, typed)) {
    const std::vector<std::string> choices = choices_of(parameter);
    throw UsageError(quote(typed.word()) + " is not one of " + join(choices, ", ") +
                     (typed.is(Kind::string) ? did_you_mean(typed.text, choices) : ""));
  }
  if ((parameter.minimum || parameter.maximum) && !typed.is(Kind::null)) {
    check_bounds(parameter, typed);
  }
  return typed;
}

JsonValue checked_parameter(const JobDescription& job, std::string_view name,
                            const JsonValue& value, const Origin& origin) {
  const JobParameter& parameter = job.parameter(name);
  if (is_one_placeholder(value)) {
    return value;
  }
  return naming_place(
      [&] { return std::format("parameter {} of job {}: ", quote(name), quote(job.name)); },
      [&] {
        JsonValue typed = typed_value(parameter, value);
        if (parameter.type == ParameterType::path && !is_choice(parameter, typed)) {
          typed.text = resolved_path(parameter, typed.text, origin);
        }
        return typed;
      });
}

bool are_exclusive(const JobDescription& job, std::string_view one, std::string_view other) {
  return one != other && std::ranges::any_of(job.exclusive, [&](const auto& names) {
           return std::ranges::count(names, one) > 0 && std::ranges::count(names, other) > 0;
         });
}

void complete_parameters(const JobDescription& job, JsonValue& params, const Origin& origin) {
  for (const JobParameter& parameter : job.params) {
    const auto rival = std::ranges::find_if(params.items, [&](const JsonValue& other) {
      return are_exclusive(job, parameter.name, other.key);
    });
    const bool is_given = params.find(parameter.name) != nullptr;
    if (is_given && rival != params.items.end()) {
      throw UsageError(std::format("job {} takes {} or {}, not both", quote(job.name),
                                   quote(parameter.name), quote(rival->key)));
    }
    if (is_given || rival != params.items.end()) {
      continue;
    }
    if (parameter.default_value) {
      params.set(parameter.name,
                 checked_parameter(job, parameter.name, *parameter.default_value, origin));
    } else if (parameter.required) {
      throw UsageError(std::format("job {} needs the parameter {}; add --param {}=VALUE",
                                   quote(job.name), quote(parameter.name), parameter.name));
    }
  }
}

}  // namespace jobq::intake
