#include <algorithm>
#include <format>

#include "base/command_line/help.hpp"
#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/submit.hpp"
#include "queue/intake/job_catalogue.hpp"

namespace jobq::cli {
namespace {

JsonValue to_json(const std::vector<std::string>& words) {
  JsonValue array = JsonValue::array();
  std::ranges::transform(words, std::back_inserter(array.items), JsonValue::string);
  return array;
}

JsonValue to_json(const intake::JobParameter& parameter) {
  return json_object({{"type", JsonValue::string(std::string(name_of(parameter.type)))},
                      {"description", JsonValue::string(parameter.description)},
                      {"required", JsonValue::boolean(parameter.required)},
                      {"default", parameter.default_value.value_or(JsonValue())},
                      {"choices", JsonValue::array(parameter.choices)},
                      {"minimum", parameter.minimum.value_or(JsonValue())},
                      {"maximum", parameter.maximum.value_or(JsonValue())}});
}

JsonValue to_json(const intake::JobDescription& job) {
  JsonValue params = JsonValue::object();
  for (const intake::JobParameter& parameter : job.params) {
    params.set(parameter.name, to_json(parameter));
  }
  JsonValue exclusive = JsonValue::array();
  for (const std::vector<std::string>& names : job.exclusive) {
    exclusive.items.push_back(to_json(names));
  }
  return json_object({{"name", JsonValue::string(job.name)},
                      {"description", JsonValue::string(job.description)},
                      {"file", JsonValue::string(job.file)},
                      {"command", to_json(job.command)},
                      {"params", params},
                      {"exclusive", exclusive},
                      {"keep", job.keep ? json_integer(*job.keep) : JsonValue()},
                      {"warm", JsonValue::boolean(job.warm)}});
}

std::string describe(const intake::JobParameter& parameter) {
  std::vector<std::string> facts;
  if (!parameter.choices.empty()) {
    std::vector<std::string> choices;
    std::ranges::transform(parameter.choices, std::back_inserter(choices), &JsonValue::word);
    facts.push_back(join(choices, ", ") +
                    (parameter.type == intake::ParameterType::path ? ", or a path" : ""));
  }
  const auto add = [&](std::string_view label, const std::optional<JsonValue>& value) {
    if (value) {
      facts.push_back(std::format("{} {}", label, value->word()));
    }
  };
  add("at least", parameter.minimum);
  add("at most", parameter.maximum);
  add("default", parameter.default_value);
  if (parameter.required) {
    facts.emplace_back("required");
  }
  const std::string limits = facts.empty() ? "" : " [" + join(facts, "; ") + "]";
  return printable(trim(parameter.description + limits));
}

std::string describe(const intake::JobDescription& job, const Screen& screen) {
  Definitions params;
  for (const intake::JobParameter& parameter : job.params) {
    params.emplace_back(printable(std::format("{}={}", parameter.name, name_of(parameter.type))),
                        describe(parameter));
  }
  std::string notes;
  for (const std::vector<std::string>& names : job.exclusive) {
    notes += printable("Give at most one of " + join(names, ", ") + ".") + "\n";
  }
  if (job.keep) {
    notes += std::format("The default of --keep is {}.\n", *job.keep);
  }
  notes += printable("Runs " + join(job.command, " ") + ", as " + job.file.string() + " says.");
  return printable(job.name + ": " + job.description) + "\n" +
         (params.empty() ? "" : help_section("Parameters:", params, screen)) +
         help_paragraphs(notes, screen);
}

void list_jobs(intake::JobCatalogue& catalogue, bool as_json) {
  JsonValue json = JsonValue::array();
  Definitions lines;
  for (const std::string& name : catalogue.names()) {
    try {
      const intake::JobDescription& job = catalogue.find(name);
      json.items.push_back(to_json(job));
      lines.emplace_back(printable(name), printable(job.description));
    } catch (const UsageError& error) {
      warn("job " + quote(name) + " is left out: " + error.what());
    }
  }
  if (as_json) {
    print_json(json);
  } else if (lines.empty()) {
    note("no job is registered; see 'jq job-types --help'");
  } else {
    print(help_section("Jobs:", lines, Screen::of(Stream::out)).substr(1));
  }
}

int run_job_types(const Arguments& arguments, Context& context) {
  const Origin origin = origin_of(context);
  intake::JobCatalogue catalogue(origin);
  if (arguments.operands.empty()) {
    list_jobs(catalogue, arguments.has("json"));
    return 0;
  }
  const intake::JobDescription& job = catalogue.find(arguments.operands.front());
  if (arguments.has("json")) {
    print_json(to_json(job));
  } else {
    print(describe(job, Screen::of(Stream::out)));
  }
  return 0;
}

}  // namespace

Command job_types_command() {
  return {{.name = "job-types",
           .summary = "list the registered jobs, or the parameters of one",
           .details = "A job is a program and a description, NAME.json, in one of the folders of "
                      "$JQ_JOBS_PATH, in ~/.config/jobq/jobs.d, in /etc/jobq/jobs.d, or among the "
                      "built-in ones. The first found is used.",
           .operands = {.usage = "[NAME]", .most = 1},
           .options = {json_option()},
           .examples = {{"jq job-types train", "See what 'jq enqueue --job train' takes"}}},
          run_job_types};
}

}  // namespace jobq::cli
