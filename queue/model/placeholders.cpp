#include "queue/model/placeholders.hpp"

#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/json_value.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/model/placeholder_syntax.hpp"
#include "queue/model/shell_script.hpp"

namespace jobq {
namespace {

using Field = RunPlaceholder::Field;

/// Results were checked where they were reported; this only bounds the recursion.
constexpr std::size_t deepest_result = 1024;

JsonValue result_value(const Input& input, std::string_view key) {
  const JsonValue result = parse_json(input.result.empty() ? "{}" : input.result, deepest_result);
  if (const JsonValue* value = find_by_path(result, key)) {
    return *value;
  }
  if (result.items.empty()) {
    throw UserError(std::format("task {} ({}) reported no result", input.id, name_of(input.state)));
  }
  std::vector<std::string> keys;
  keys.reserve(result.items.size());
  for (const JsonValue& member : result.items) {
    keys.push_back(member.key);
  }
  throw UserError(std::format("the result of task {} has no {}, only {}", input.id, quote(key),
                              quote(join(keys, ", "))));
}

JsonValue value_of(const RunPlaceholder& placeholder, const RunValues& values) {
  if (placeholder.field == Field::upload) {
    if (values.upload.empty()) {
      throw UserError("the task has no --upload");
    }
    return JsonValue::string(values.upload);
  }
  if (placeholder.field == Field::python) {
    return JsonValue::string(values.python.empty() ? "python3" : values.python);
  }
  if (placeholder.field == Field::data) {
    const auto found = values.data.find(std::string(placeholder.data_name));
    if (found == values.data.end()) {
      throw UserError("the task has no --data of that name");
    }
    return JsonValue::string(found->second);
  }
  const bool wants_output = placeholder.field == Field::output;
  if (placeholder.input.empty()) {
    return JsonValue::string(wants_output ? values.output : values.checkpoint);
  }
  const Input& input = find_input(values.inputs, placeholder.input);
  if (placeholder.field == Field::result) {
    return result_value(input, placeholder.result_key);
  }
  if (!wants_output && input.checkpoint.empty()) {
    throw UserError(std::format("task {} ({}) has no checkpoint", input.id, name_of(input.state)));
  }
  if (wants_output && input.output.empty()) {
    throw UserError(std::format("the files of task {} were pruned", input.id));
  }
  return JsonValue::string(wants_output ? input.output : input.checkpoint);
}

std::optional<JsonValue> run_value(std::string_view name, const RunValues& values) {
  try {
    const std::optional<RunPlaceholder> placeholder = parse_run_placeholder(name);
    return placeholder ? std::optional(value_of(*placeholder, values)) : std::nullopt;
  } catch (const UserError& error) {
    throw UserError(std::format("cannot replace {}: {}", quote_placeholder(name), error.what()));
  }
}

/// A long value that is named many times must not take all the worker's memory.
std::string counted_word(const JsonValue& value, std::size_t& bytes_filled_in) {
  std::string word = value.word();
  bytes_filled_in += word.size();
  if (bytes_filled_in > 8 << 20) {
    throw UsageError(
        "the values of its placeholders take more than the limit of 8M; put them in a file");
  }
  return word;
}

void expand_parameter(JsonValue& value, const RunValues& values, std::size_t& bytes_filled_in) {
  for (JsonValue& item : value.items) {
    expand_parameter(item, values, bytes_filled_in);
  }
  if (!value.is(JsonValue::Kind::string) || value.text.empty()) {
    return;
  }
  if (leading_run_placeholder(value.text) == value.text.size()) {
    JsonValue whole = run_value(value.text.substr(1, value.text.size() - 2), values).value();
    counted_word(whole, bytes_filled_in);
    whole.key = value.key;
    value = std::move(whole);
    return;
  }
  value.text = replace_braces(value.text, [&](std::string_view name) {
    const std::optional<JsonValue> found = run_value(name, values);
    return found ? std::optional(counted_word(*found, bytes_filled_in)) : std::nullopt;
  });
}

// A quick test, since it runs for every task of a batch.
bool may_use_input(std::string_view text) {
  return text.find("{jq.input.") != std::string_view::npos;
}

void collect_input_names(std::string_view text, std::optional<Field> field,
                         std::vector<std::string>& names) {
  if (!may_use_input(text)) {
    return;
  }
  for (const Braces& braces : find_braces(text)) {
    const std::optional<RunPlaceholder> placeholder = parse_run_placeholder(braces.name);
    if (placeholder && !placeholder->input.empty() && (!field || field == placeholder->field) &&
        std::ranges::find(names, placeholder->input) == names.end()) {
      names.emplace_back(placeholder->input);
    }
  }
}

void collect_input_names(const JsonValue& value, std::optional<Field> field,
                         std::vector<std::string>& names) {
  collect_input_names(value.text, field, names);
  for (const JsonValue& item : value.items) {
    collect_input_names(item, field, names);
  }
}

std::string id_of(const Input& input) {
  return std::to_string(input.id);
}

/// Null if no input has `name` as its `label`.
const Input* only_input(std::span<const Input> inputs, std::string_view name, auto label) {
  const Input* found = nullptr;
  for (const Input& input : inputs) {
    if (std::invoke(label, input) != name) {
      continue;
    }
    // A task that is a dependency in two ways is listed twice.
    if (found && found->id != input.id) {
      throw UsageError(std::format("{} could be task {} or task {}; give them different names",
                                   quote(name), found->id, input.id));
    }
    found = &input;
  }
  return found;
}

}  // namespace

ExpandedProgram expand_placeholders(const Program& program, const RunValues& values) {
  JsonValue params = parse_json(program.params);
  std::size_t bytes_filled_in = 0;
  expand_parameter(params, values, bytes_filled_in);

  const Lookup lookup = [&](std::string_view name) -> std::optional<std::string> {
    const JsonValue* parameter = params.find(name);
    const std::optional<JsonValue> value = parameter ? *parameter : run_value(name, values);
    if (value && value->text.find('\0') != std::string::npos) {
      throw UsageError(
          std::format("cannot replace {}: its value holds a zero byte", quote_placeholder(name)));
    }
    return value ? std::optional(counted_word(*value, bytes_filled_in)) : std::nullopt;
  };
  ExpandedProgram expanded{.params = params.dump()};
  for (const std::string& word : program.command) {
    const bool is_script = program.shell && &word == &program.command.back();
    expanded.command.push_back(is_script ? fill_script(word, lookup, expanded.variables)
                                         : replace_braces(word, lookup));
  }
  return expanded;
}

std::vector<std::string> input_names_used(const Program& program, std::optional<Field> field) {
  std::vector<std::string> names;
  for (const std::string& word : program.command) {
    collect_input_names(word, field, names);
  }
  if (may_use_input(program.params)) {
    collect_input_names(parse_json(program.params), field, names);
  }
  return names;
}

const Input& find_input(std::span<const Input> inputs, std::string_view name) {
  const Input* found = only_input(inputs, name, &Input::name);
  found = found ? found : only_input(inputs, name, id_of);
  found = found ? found : only_input(inputs, name, &Input::job);
  if (found) {
    return *found;
  }
  std::vector<std::string> names;
  for (const Input& input : inputs) {
    names.insert(names.end(), {input.name, input.job});
  }
  const std::string hint = did_you_mean(name, names);
  throw UsageError("no dependency or child has the name, id or job " + quote(name) +
                   (hint.empty() ? "; add it with --after" : hint));
}

}  // namespace jobq
