#include "queue/intake/data_options.hpp"

#include <algorithm>
#include <format>
#include <map>

#include "base/text.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/model/placeholder_syntax.hpp"

namespace jobq::intake {
namespace {

void add_parameter_path(DataSets& data, const DataSets& before, const JsonValue& value,
                        const JobParameter& parameter) {
  // Choices are bare words, and a placeholder leads to what the task has anyway.
  if (!value.text.starts_with('/') || value.text.find("{jq.") != std::string::npos) {
    return;
  }
  const auto add = [&](const std::string& path) {
    const std::string key = ParameterKey{.parameter = parameter.name, .written = path}.text();
    const auto known = before.find(key);
    data[key] = known == before.end() ? path : known->second;
  };
  add(value.text);
  if (!parameter.beside.empty()) {
    add(fs::path(value.text).replace_filename(parameter.beside));
  }
}

}  // namespace

void add_data(DataSets& data, const JsonValue& pair) {
  if (!is_data_name(pair.key)) {
    throw UsageError(quote(pair.key) +
                     " cannot name a data set: use up to 200 letters, digits, '-' and '_', and "
                     "neither 'path' nor 'mirror'");
  }
  if (!pair.is(JsonValue::Kind::string) && !pair.is(JsonValue::Kind::number)) {
    throw UsageError(quote(pair.word()) + " is not a path");
  }
  data[pair.key] = folder_from(pair);
  if (data.size() > limits::pairs) {
    throw UsageError(std::format("a task may have at most {} data sets", limits::pairs));
  }
}

void settle_data(DataSets& data, const Origin& origin) {
  std::map<std::string, std::string> names;
  for (auto& [name, path] : data) {
    if (!is_named_data(name) || path.starts_with(in_upload)) {
      continue;
    }
    const auto& [variable, other] = *names.try_emplace(data_variable(name), name).first;
    if (other != name) {
      throw UsageError(std::format("the data sets {} and {} would both be ${}; rename one",
                                   quote(other), quote(name), variable));
    }
    if (origin.is_foreign && !path.starts_with('/') && !path.starts_with("~/")) {
      throw UsageError(
          "--data is read on the queue's host, which does not share this folder; copy " +
          quote(path) + " there, and give its absolute path");
    }
    path = absolute_path(path, origin);
    check_text(path);
  }
}

void set_parameter_data(TaskSpec& spec, const JobDescription& job, const JsonValue& params,
                        const JsonValue* space) {
  const DataSets before = spec.data;
  std::erase_if(spec.data, [](const auto& entry) { return !is_named_data(entry.first); });
  // Most tasks name none, and their claims need not look for one.
  const bool may_name_checkpoint =
      spec.from_checkpoint || spec.program.params.find("checkpoint") != std::string::npos;
  for (const JobParameter& parameter : job.params) {
    if (parameter.type != ParameterType::path) {
      continue;
    }
    if (const JsonValue* value = params.find(parameter.name)) {
      add_parameter_path(spec.data, before, *value, parameter);
    } else if (const JsonValue* choices = space ? space->find(parameter.name) : nullptr) {
      for (const JsonValue& choice : choices->items) {
        add_parameter_path(spec.data, before, choice, parameter);
      }
    } else if (const std::optional<Inheritance> from = parameter.default_from;
               from && (may_name_checkpoint || from == Inheritance::dependency)) {
      spec.data[ParameterKey{.parameter = parameter.name}.text()] = name_of(*from);
    }
  }
}

void DataCheck::add(const TaskRequest& request, const Origin& origin) {
  const TaskSpec& spec = request.spec;
  for (const std::string& word : spec.program.command) {
    check_placeholders(word, spec.data);
  }
  for (const JsonValue& value : request.params.items) {
    check_placeholders(value.text, spec.data);
  }
  // An earlier task may yet make it.
  if (spec.hold || !spec.dependencies.empty() || !spec.after_groups.empty()) {
    return;
  }
  for (const auto& [name, path] : spec.data) {
    if (is_named_data(name) && path.starts_with('/')) {
      check_path(path, origin);
    }
  }
}

void DataCheck::check_placeholders(std::string_view text, const DataSets& data) {
  if (text.find("{jq.data.") == std::string_view::npos) {
    return;
  }
  for (const Braces& braces : find_braces(text)) {
    const std::optional<RunPlaceholder> placeholder = parse_run_placeholder(braces.name);
    if (placeholder && placeholder->field == RunPlaceholder::Field::data &&
        !data.contains(std::string(placeholder->data_name))) {
      complaint_ = quote_placeholder(braces.name) + " names no data set; add --data " +
                   quote(std::string(placeholder->data_name) + "=DIR");
    }
  }
}

void DataCheck::check_path(const std::string& path, const Origin& origin) {
  if (!complaint_.empty() || !found_.insert(path).second) {
    return;
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::is_directory(status) && !fs::is_regular_file(status)) {
    complaint_ = std::format(
        "--data: {} is no folder or file{}; check the path, or add --after for the task that "
        "makes it",
        quote(path), origin.is_foreign ? " on the queue's host" : "");
  }
}

void DataCheck::throw_if_failed() const {
  if (!complaint_.empty()) {
    throw UsageError(complaint_);
  }
}

}  // namespace jobq::intake
