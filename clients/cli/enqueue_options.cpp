#include "clients/cli/enqueue_options.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/intake/values.hpp"

namespace jobq::cli {
namespace {

using Shape = intake::TaskOption::Shape;

/// Written as in a selection, but a range names every id in it: a missing dependency is not met.
JsonValue read_ids(const std::string& text) {
  JsonValue ids = JsonValue::array();
  for (const auto [first, last] : read_id_ranges({text})) {
    if (std::cmp_greater_equal(last - first, intake::limits::call.tasks - ids.items.size())) {
      throw UsageError(std::format("it may name at most {} tasks", intake::limits::call.tasks));
    }
    for (TaskId offset = 0; offset <= last - first; ++offset) {
      ids.items.push_back(JsonValue::number(std::to_string(first + offset)));
    }
  }
  return ids;
}

JsonValue read_value(const intake::TaskOption& option, const Arguments::Given& given) {
  if (option.shape == Shape::flag) {
    return JsonValue::boolean(true);
  }
  if (option.shape == Shape::tasks) {
    return intake::naming_place([&] { return "--" + given.name + ": "; },
                                [&] { return read_ids(given.value); });
  }
  return JsonValue::string(given.value);
}

void refuse_double_keys(const Arguments& arguments) {
  std::map<std::string, const Arguments::Given*> seen;
  for (const Arguments::Given& given : arguments.options) {
    const intake::TaskOption* option = intake::find_task_option(given.name);
    const bool is_array = given.name == "array";
    if (!is_array && (!option || option->shape != Shape::pairs)) {
      continue;
    }
    const std::string key = is_array ? "i" : given.value.substr(0, given.value.find('='));
    const bool is_parameter = is_array || given.name == "param" || given.name == "grid";
    const std::string what =
        (is_parameter ? "the parameter " : "--" + given.name + " ") + quote(key);
    const Arguments::Given& first = *seen.try_emplace(what, &given).first->second;
    if (first.name != given.name || first.value != given.value) {
      throw UsageError(what + " is given twice; keep one");
    }
  }
}

}  // namespace

Option command_line_option(const intake::TaskOption& option) {
  return {.name = std::string(option.name),
          .value = std::string(option.value),
          .help = std::string(option.help),
          .repeats = option.shape != Shape::flag && option.shape != Shape::single};
}

Options enqueue_options() {
  Options options;
  std::ranges::transform(intake::task_options(), std::back_inserter(options), command_line_option);
  return options;
}

std::vector<intake::OptionValue> read_option_values(const Arguments& arguments) {
  refuse_double_keys(arguments);
  std::vector<intake::OptionValue> values;
  for (const Arguments::Given& given : arguments.options) {
    if (const intake::TaskOption* option = intake::find_task_option(given.name)) {
      values.push_back({option, read_value(*option, given)});
    }
  }
  return values;
}

intake::TaskRequest read_task_request(const Arguments& arguments) {
  intake::TaskRequest request = intake::request_from(read_option_values(arguments));
  const std::vector<std::string>& command = arguments.operands;
  // An unquoted list of ids gives the option its first, and leaves the rest as the command.
  if (!request.spec.dependencies.empty() && !command.empty() &&
      intake::is_digits(command.front())) {
    throw UsageError(std::format(
        R"(the command starts with {}, which looks like a task id; join ids with commas, or quote )"
        R"(them, as in --after "$ids")",
        command.front()));
  }
  request.spec.program.command = command;
  return request;
}

}  // namespace jobq::cli
