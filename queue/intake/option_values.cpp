#include "queue/intake/option_values.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <format>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/preload.hpp"
#include "queue/storage/volumes.hpp"

namespace jobq::intake {
namespace {

const std::string& scalar_of(const JsonValue& pair) {
  if (pair.is_container() || pair.is(JsonValue::Kind::null)) {
    throw UsageError("the value of " + quote(pair.key) + " must be a string or a number");
  }
  return pair.text;
}

void check_count(std::size_t count) {
  if (count > limits::pairs) {
    throw UsageError(std::format("a task may have at most {} of these", limits::pairs));
  }
}

void check_texts(const JsonValue& value) {
  check_text(value.key);
  check_text(value.text);
  std::ranges::for_each(value.items, check_texts);
}

}  // namespace

int integer_between(const JsonValue& value, int least, int most) {
  const std::optional<std::int64_t> number = read_whole_number(value.text);
  if (!number || *number < least || *number > most) {
    throw UsageError(
        std::format("{} is not a whole number from {} to {}", quote(value.text), least, most));
  }
  return static_cast<int>(*number);
}

TaskId task_id_from(const JsonValue& value) {
  const std::optional<std::int64_t> id = read_whole_number(value.text);
  if (!id || *id < 1) {
    throw UsageError(quote(value.text) + " is not a task id; 'jq list' shows the ids");
  }
  return *id;
}

Millis timeout_from(const JsonValue& value) {
  const Millis timeout = parse_duration(value.text);
  if (timeout == Millis::zero()) {
    throw UsageError("a time-out of zero would stop the task at once; for none, leave it out");
  }
  return timeout;
}

std::int64_t memory_from(const JsonValue& value) {
  const std::int64_t bytes = parse_size(value.text);
  if (bytes > 0 && std::cmp_less(bytes, limits::mebibyte)) {
    throw UsageError(quote(value.text) + " is under 1M; give the unit, as in 512M or 8G");
  }
  return bytes;
}

int gpu_millis_from(const JsonValue& value) {
  constexpr int most = 1024;
  const double gpus = read_number(value.text).value_or(-1);
  const bool is_whole = gpus >= 0 && gpus <= most && gpus == std::trunc(gpus);
  const bool is_share = gpus >= 1.0 / whole_gpu && gpus < 1;
  if (!is_whole && !is_share) {
    throw UsageError(
        std::format("{} is neither a number of GPUs, up to {}, nor a share of one such as 0.25",
                    quote(value.text), most));
  }
  // Rounded down, so that six tasks of 0.1666 fit on one device.
  return static_cast<int>(gpus * whole_gpu + 1e-6);
}

Objective objective_from(const JsonValue& value) {
  const std::string text = checked_name(value.text);
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || !(text.ends_with(":min") || text.ends_with(":max"))) {
    throw UsageError(quote(text) + " does not say what is best; write loss:min or accuracy:max");
  }
  return {.metric = text.substr(0, colon), .maximise = text.ends_with(":max")};
}

std::string folder_from(const JsonValue& value) {
  constexpr std::size_t longest_path = 4095;
  if (value.text.empty() || value.text.size() > longest_path) {
    throw UsageError(std::format("a folder's name has 1 to {} bytes, and this has {}", longest_path,
                                 value.text.size()));
  }
  check_text(value.text);
  return value.text;
}

void check_parameter_name(const std::string& name) {
  if (checked_name(name).find_first_of("{}= \t\n") != std::string::npos ||
      name.starts_with("jq.")) {
    throw UsageError(quote(name) +
                     " cannot name a parameter: leave out spaces, braces, '=' and a leading 'jq.'");
  }
}

void add_parameter(TaskRequest& request, const JsonValue& pair) {
  check_parameter_name(pair.key);
  check_texts(pair);
  std::erase_if(request.axes, [&](const Axis& axis) { return axis.name == pair.key; });
  request.params.set(pair.key, pair);
  check_count(request.params.items.size() + request.axes.size());
}

void add_axis(TaskRequest& request, Axis axis) {
  check_parameter_name(axis.name);
  std::ranges::for_each(axis.values, check_texts);
  std::erase_if(request.params.items, [&](const JsonValue& old) { return old.key == axis.name; });
  std::erase_if(request.axes, [&](const Axis& old) { return old.name == axis.name; });
  request.axes.push_back(std::move(axis));
  std::size_t values = 0;
  for (const Axis& each : request.axes) {
    values += each.values.size();
  }
  check_grid_size(values);
  check_count(request.params.items.size() + request.axes.size());
}

void add_label(Labels& labels, const JsonValue& pair) {
  const std::string& value = scalar_of(pair);
  labels[checked_name(pair.key)] = value.empty() ? value : checked_name(value);
  check_count(labels.size());
}

// The value may be a secret, so no message shows it.
void add_variable(Environment& environment, const JsonValue& pair) {
  const std::string& value = scalar_of(pair);
  if (checked_name(pair.key).find('=') != std::string::npos) {
    throw UsageError("the name of a variable cannot hold '='");
  }
  if (value.find('\0') != std::string::npos) {
    throw UsageError("the value of " + quote(pair.key) + " holds a zero byte");
  }
  if (pair.key.size() + 1 + value.size() > limits::word_bytes) {
    throw UsageError("the value of " + quote(pair.key) +
                     " is longer than the limit of 128K; put it in a file");
  }
  environment[pair.key] = value;
  check_count(environment.size());
}

void add_preloads(Environment& environment, const JsonValue& value) {
  const auto is_identifier = [](const std::string& word) {
    return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
    });
  };
  std::vector<std::string> modules = nonempty_parts(value_of(environment, preload_variable), ',');
  for (const std::string& part : split(value.text, ',')) {
    const std::string name(trim(part));
    if (!std::ranges::all_of(split(name, '.'), is_identifier)) {
      throw UsageError(quote(name) + " cannot name a module; write it as in an import statement");
    }
    if (std::ranges::count(modules, name) == 0) {
      modules.push_back(checked_name(name));
    }
    check_count(modules.size());
  }
  environment[preload_variable] = join(modules, ",");
}

void add_volume(std::set<std::string>& volumes, const JsonValue& value) {
  if (!storage::is_volume_name(checked_name(value.text))) {
    throw UsageError(
        quote(value.text) +
        " cannot name a volume: use up to 200 letters, digits, '-', '_' and '.'; the worker's "
        "own --volume NAME=PATH says where it is");
  }
  volumes.insert(value.text);
  check_count(volumes.size());
}

void add_dependency(TaskSpec& spec, DependencyKind kind, const JsonValue& value) {
  if (value.is(JsonValue::Kind::string)) {
    spec.dependencies.push_back({kind, checked_name(value.text)});
  } else {
    spec.dependencies.push_back({kind, task_id_from(value)});
  }
}

}  // namespace jobq::intake
