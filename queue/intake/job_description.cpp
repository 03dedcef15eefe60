#include "queue/intake/job_description.hpp"

#include <algorithm>
#include <format>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/intake/job_parameters.hpp"
#include "queue/intake/limits.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/intake/text_file.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {
namespace {

using Kind = JsonValue::Kind;

/// The members of an object whose keys are all known. A null member counts as absent.
class Fields {
 public:
  Fields(const JsonValue& object, const std::vector<std::string>& keys) : object_(object) {
    if (!object.is(Kind::object)) {
      throw UsageError("expected an object with the keys " + join(keys, ", "));
    }
    for (const JsonValue& member : object.items) {
      if (std::ranges::find(keys, member.key) == keys.end()) {
        const std::string hint = did_you_mean(member.key, keys);
        throw UsageError("unknown key " + quote(member.key) +
                         (hint.empty() ? "; the keys are " + join(keys, ", ") : hint));
      }
    }
  }

  [[nodiscard]] std::optional<JsonValue> any(std::string_view key) const {
    const JsonValue* member = object_.find(key);
    return member && !member->is(Kind::null) ? std::optional(*member) : std::nullopt;
  }

  [[nodiscard]] std::optional<JsonValue> get(std::string_view key, Kind kind) const {
    constexpr auto kinds = std::to_array<std::string_view>(
        {"null", "true or false", "a number", "a string", "an array", "an object"});
    std::optional<JsonValue> member = any(key);
    if (member && !member->is(kind)) {
      throw UsageError(std::format("'{}' must be {}, not {}", key,
                                   kinds.at(static_cast<std::size_t>(kind)),
                                   quote(member->dump())));
    }
    return member;
  }

  [[nodiscard]] std::string text(std::string_view key) const {
    return get(key, Kind::string).value_or(JsonValue::string("")).text;
  }

  [[nodiscard]] bool flag(std::string_view key) const {
    return get(key, Kind::boolean).value_or(JsonValue()).text == "true";
  }

  [[nodiscard]] std::vector<JsonValue> items(std::string_view key, Kind kind) const {
    return get(key, kind).value_or(JsonValue()).items;
  }

 private:
  const JsonValue& object_;
};

std::vector<std::string> words_of(const std::vector<JsonValue>& items, std::string_view key) {
  std::vector<std::string> words;
  for (const JsonValue& item : items) {
    if (!item.is(Kind::string) && !item.is(Kind::number)) {
      throw UsageError(std::format("'{}' holds {}, which is not a word", key, quote(item.dump())));
    }
    check_text(item.text);
    words.push_back(item.text);
  }
  return words;
}

ParameterType type_named(const std::string& name) {
  if (const auto type = from_name<ParameterType>(name)) {
    return *type;
  }
  const std::vector<std::string> names(names_of<ParameterType>.begin(),
                                       names_of<ParameterType>.end());
  throw UsageError("'type' must be one of " + join(names, ", ") + did_you_mean(name, names));
}

JobParameter read_parameter(const JsonValue& member) {
  check_parameter_name(member.key);
  const Fields fields(member, {"type", "description", "default", "required", "choices", "minimum",
                               "maximum", "default_from", "beside"});
  JobParameter parameter{.name = member.key,
                         .type = type_named(fields.text("type")),
                         .description = fields.text("description"),
                         .required = fields.flag("required"),
                         .minimum = fields.get("minimum", Kind::number),
                         .maximum = fields.get("maximum", Kind::number)};
  if ((parameter.minimum || parameter.maximum) && parameter.type != ParameterType::integer &&
      parameter.type != ParameterType::number && parameter.type != ParameterType::json) {
    throw UsageError("only an integer, a number or json has a minimum or a maximum");
  }
  if (const std::string from = fields.text("default_from"); !from.empty()) {
    parameter.default_from = from_name<Inheritance>(from);
    if (!parameter.default_from || parameter.type != ParameterType::path) {
      throw UsageError("'default_from' is for a path, and is 'checkpoint' or 'dependency'");
    }
  }
  parameter.beside = fields.text("beside");
  if (!parameter.beside.empty() &&
      (parameter.type != ParameterType::path || parameter.beside.starts_with('.') ||
       parameter.beside.find('/') != std::string::npos)) {
    throw UsageError("'beside' is for a path, and is the name of a file that is not hidden");
  }
  std::vector<JsonValue> choices = fields.items("choices", Kind::array);
  for (JsonValue& choice : choices) {
    choice = typed_value(parameter, choice);
  }
  parameter.choices = std::move(choices);
  if (const std::optional<JsonValue> value = fields.any("default")) {
    parameter.default_value = naming_place([] { return std::string("its default: "); },
                                           [&] { return typed_value(parameter, *value); });
  }
  return parameter;
}

JobDescription read_fields(const JsonValue& json) {
  const Fields fields(json,
                      {"description", "command", "params", "exclusive", "goals", "keep", "warm"});
  JobDescription job{.description = fields.text("description"),
                     .command = words_of(fields.items("command", Kind::array), "command"),
                     .warm = fields.flag("warm")};
  if (job.command.empty() || job.command.front().empty()) {
    throw UsageError(R"(it names no program; add "command": ["./program"])");
  }
  if (const std::optional<JsonValue> keep = fields.get("keep", Kind::number)) {
    job.keep = naming_place([] { return std::string("'keep': "); },
                            [&] { return integer_between(*keep, 0, 1'000'000); });
  }
  for (const JsonValue& member : fields.items("params", Kind::object)) {
    job.params.push_back(naming_place([&] { return "parameter " + quote(member.key) + ": "; },
                                      [&] { return read_parameter(member); }));
  }
  for (const JsonValue& names : fields.items("exclusive", Kind::array)) {
    if (!names.is(Kind::array)) {
      throw UsageError(R"('exclusive' must be a list of lists, such as [["epochs", "steps"]])");
    }
    job.exclusive.push_back(words_of(names.items, "exclusive"));
    const auto has_default = [&](const std::string& name) {
      return job.parameter(name).default_value.has_value();
    };
    if (std::ranges::count_if(job.exclusive.back(), has_default) > 1) {
      throw UsageError("only one of " + quote(names.dump()) + " may have a default");
    }
  }
  for (const JsonValue& goal : fields.items("goals", Kind::object)) {
    job.goals[goal.key] = words_of({goal}, "goals").front();
  }
  return job;
}

JsonValue parse_file(const std::string& text) {
  try {
    return parse_json(text);
  } catch (const JsonError& error) {
    if (error.offset() == 0) {
      throw;
    }
    const auto line = std::ranges::count(text.substr(0, error.offset() - 1), '\n') + 1;
    throw UsageError(std::format("line {}: {}", line, error.what()));
  }
}

}  // namespace

const JobParameter& JobDescription::parameter(std::string_view wanted) const {
  const auto found = std::ranges::find(params, wanted, &JobParameter::name);
  if (found != params.end()) {
    return *found;
  }
  std::vector<std::string> names;
  std::ranges::transform(params, std::back_inserter(names), &JobParameter::name);
  const std::string hint = did_you_mean(wanted, names);
  const bool is_read = !name.empty();
  throw UsageError("unknown parameter " + quote(wanted) +
                   (is_read ? " of job " + quote(name) : "") +
                   (hint.empty() && is_read ? "; 'jq job-types " + name + "' lists them" : hint));
}

JobDescription read_job_description(const fs::path& file) {
  const std::string text = read_text_file(file, limits::description_bytes);
  JobDescription job = naming_place([&] { return file.string() + ": "; },
                                    [&] { return read_fields(parse_file(text)); });
  job.name = file.stem();
  job.file = file;
  return job;
}

}  // namespace jobq::intake
