#include "jobs/workflow/engine/ending.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include <jobq/task.hpp>

#include "jobs/workflow/engine/call.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/expression.hpp"

namespace jobq::workflow {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, task, name, template_name, phase, message)

namespace {

/// Calls `visit` with the key and the member of each field that travels as it is.
void for_each_ending_field(auto& ending, const auto& visit) {
  visit("message", ending.message);
  visit("failures", ending.failures);
  visit("exit_code", ending.exit_code);
  visit("parameters", ending.parameters);
  visit("artifacts", ending.artifacts);
  visit("claim_homes", ending.claim_homes);
  visit("item_parameters", ending.item_parameters);
  visit("items", ending.items);
}

/// Leaves out what is empty, since people read it too.
Json encode(const Ending& ending) {
  Json json = Json::object();
  for (const auto& [name, value] : ending.metrics) {
    json[name] = std::isfinite(value) ? Json(value) : Json(task::Json(value).text());
  }
  for_each_ending_field(ending, [&]<typename T>(const char* key, const T& member) {
    if (const Json value = member; value != Json(T{})) {
      json[key] = value;
    }
  });
  if (ending.phase != Phase::succeeded) {
    json["phase"] = name_of(ending.phase);
  }
  if (ending.result) {
    json["result"] = *ending.result;
  }
  return json;
}

void decode(const Json& result, Ending& ending) {
  for_each_ending_field(ending, [&](const char* key, auto& member) {
    try {
      member = result.value(key, member);
    } catch (const Json::exception&) {
      member = {};  // The step's own `jq report --result` has used this key.
    }
  });
  if (result.contains("result")) {
    ending.result = text_of(result.at("result"));
  }
  ending.metrics.erase("exit_code");
  ending.metrics.erase("result");
}

void decode_job(const Json& result, Ending& ending) {
  ending.result = dump(result);
  for (const auto& [key, value] : result.items()) {
    ending.parameters[key] = text_of(value);
  }
  ending.artifacts["output"] = ".";
}

Phase phase_of(const Json& state, const Json& reported) {
  if (state == "succeeded") {
    return Phase::succeeded;
  }
  if (state == "skipped") {
    return reported == "Skipped" ? Phase::skipped : Phase::omitted;
  }
  return reported == "Error" ? Phase::error : Phase::failed;
}

/// What Kubernetes would give for a task that failed with this error.
int exit_code_in(std::string_view error) {
  constexpr std::string_view lead = "exit code ";
  if (error.starts_with(lead)) {
    error.remove_prefix(lead.size());
    return static_cast<int>(read_number(error.substr(0, error.find(':'))).value_or(1));
  }
  return 128 + (error.find("of memory") == std::string_view::npos ? SIGTERM : SIGKILL);
}

/// A result holds a number that is not finite, such as a loss that diverged, as a word.
std::optional<double> number_in(const Json& value) {
  if (value == "NaN" || value == "Infinity" || value == "-Infinity") {
    return task::Json::from_text(text_of(value)).as<double>();
  }
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

/// The queue's advice on memory is an option that `jq submit` does not have.
std::string in_workflows_terms(const std::string& error, std::int64_t task) {
  return replace_all(error, "ask for more with --memory",
                     "ask for more in the file, or with 'jq edit " + std::to_string(task) +
                         " --memory SIZE' before a retry");
}

Input read_input(const Json& entry) {
  const auto text = [&](const char* key) {
    return entry.at(key).is_null() ? "" : text_of(entry.at(key));
  };
  Input input{.id = entry.at("id").get<std::int64_t>(),
              .name = text("name"),
              .is_child = text("kind") == "child",
              .is_job = text("job") != job_name,
              .was_cancelled = text("state") == "cancelled",
              .output = text("output"),
              .checkpoint = text("checkpoint")};
  input.template_name = input.is_job ? text("job") : entry.at("params").value("template", "");

  const Json result = entry.at("result").is_object() ? entry.at("result") : Json::object();
  Ending& ending = input.ending;
  ending.phase = phase_of(entry.at("state"), input.is_job ? Json() : result.value("phase", Json()));
  for (const auto& [key, value] : result.items()) {
    if (const std::optional<double> number = number_in(value)) {
      ending.metrics[key] = *number;
    }
  }
  if (input.is_job) {
    decode_job(result, ending);
  } else {
    decode(result, ending);
  }
  if (ending.phase != Phase::succeeded && ending.message.empty()) {
    ending.message =
        input.was_cancelled ? "it was cancelled" : in_workflows_terms(text("error"), input.id);
  }
  if (ending.is_bad() && ending.exit_code == 0) {
    ending.exit_code = exit_code_in(text("error"));
  }
  return input;
}

std::string describe(const Failure& failure) {
  return "step " + failure.name + " (task " + std::to_string(failure.task) +
         ") failed: " + failure.message;
}

/// The last line becomes the task's error, so it names the first failure.
void explain(const Ending& ending) {
  std::string last = ending.message;
  if (!ending.failures.empty()) {
    std::for_each(ending.failures.begin() + 1, ending.failures.end(),
                  [](const Failure& failure) { std::cerr << describe(failure) << '\n'; });
    last = describe(ending.failures.front());
  }
  if (!last.empty()) {
    std::cerr << last << '\n';
  }
}

}  // namespace

std::string name_of(Phase phase) {
  constexpr std::array names = {"Succeeded", "Failed", "Error", "Skipped", "Omitted"};
  return names.at(static_cast<std::size_t>(phase));
}

Inputs read_inputs() {
  const char* const file = std::getenv("JQ_INPUTS");
  std::ifstream stream(file == nullptr ? "" : file);
  Inputs inputs;
  for (const Json& entry : Json::parse(stream)) {
    inputs.push_back(read_input(entry));
  }
  std::ranges::sort(inputs, {}, &Input::id);
  return inputs;
}

std::vector<Failure> failures_of(const Input& input) {
  const Ending& ending = input.ending;
  if (!ending.is_bad()) {
    return {};
  }
  if (!ending.failures.empty()) {
    return ending.failures;
  }
  return {{input.id, input.name, input.template_name, name_of(ending.phase),
           excerpt(ending.message, 500)}};
}

// Argo gives JSON in quotes, which files paste into shell scripts. A message is a step's own text,
// so whatever a shell would act on is escaped.
std::string quote_failures(const std::vector<Failure>& failures) {
  Json list = Json::array();
  for (const Failure& failure : failures) {
    list.push_back({{"displayName", failure.name},
                    {"templateName", failure.template_name},
                    {"phase", failure.phase},
                    {"message", failure.message},
                    {"podName", std::to_string(failure.task)}});
  }
  std::string text = dump(list);
  for (const auto& [letter, escape] :
       {std::pair{"$", "\\u0024"}, {"`", "\\u0060"}, {"'", "\\u0027"}}) {
    text = replace_all(text, letter, escape);
  }
  return dump(text);
}

int finish(const Ending& ending) {
  // The queue drops a result of more than 1M.
  constexpr std::size_t most_bytes = 1000 * 1000;
  const std::string result = dump(encode(ending));
  if (result.size() > most_bytes) {
    return finish(
        {.phase = Phase::error,
         .message = "its outputs are over the limit of 1M; pass large ones as artifacts"});
  }
  if (result != "{}") {
    task::result(task::Json::from_text(result).fields());
  }
  std::cout.flush();
  explain(ending);
  if (!ending.is_bad()) {
    return ending.phase == Phase::succeeded ? 0 : skip_code;
  }
  return ending.exit_code == 0 || ending.exit_code == skip_code ? 1 : ending.exit_code;
}

}  // namespace jobq::workflow
