#include "queue/intake/sweep.hpp"

#include <algorithm>
#include <format>
#include <random>

#include "base/capture.hpp"
#include "base/installation.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/intake/entry_request.hpp"
#include "queue/intake/job_parameters.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/intake/trial_entry.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/placeholder_syntax.hpp"
#include "queue/model/preload.hpp"

namespace jobq::intake {
namespace {

constexpr int default_trials = 20;
constexpr int most_trials = 10'000;

/// The job alone knows what a space means.
JsonValue ask_job_to_check(const JsonValue& settings) {
  const Captured check =
      capture({bin_folder() / "jq-sweep", "check"}, std::chrono::minutes(1), settings.dump());
  if (!check.succeeded) {
    throw UsageError(std::string(trim(check.complaint)));
  }
  return parse_json(check.output);
}

/// Takes rungs and a time as a command line has them.
JsonValue as_parameter(const JsonValue& setting) {
  if (setting.key == "time_budget") {
    const std::chrono::duration<double> time = parse_duration(setting.text);
    return JsonValue::number(std::format("{}", time.count()));
  }
  if (setting.key != "rungs" || setting.is_container()) {
    return setting;
  }
  JsonValue steps = JsonValue::array();
  for (const std::string& step : split(setting.text, ',')) {
    steps.items.push_back(JsonValue::infer(std::string(trim(step))));
  }
  return steps;
}

JsonValue typed_settings(const JsonValue& given, const JobDescription& job, const Origin& origin) {
  JsonValue settings = JsonValue::object();
  for (const JsonValue& setting : given.items) {
    settings.set(setting.key, checked_parameter(job, setting.key, as_parameter(setting), origin));
  }
  if (!settings.find("seed")) {
    settings.set("seed", JsonValue::number(std::to_string(std::random_device()() % 1'000'000)));
  }
  return settings;
}

/// Or the winner would be chosen on the test set. The goal must have been checked.
void redirect_goal(JsonValue& settings, const JobDescription& job) {
  const std::string goal = settings.find("goal")->word();
  const std::size_t colon = goal.rfind(':');
  if (const auto other = job.goals.find(std::string(trim(goal.substr(0, colon))));
      other != job.goals.end()) {
    settings.set("goal", JsonValue::string(other->second + goal.substr(colon)));
  }
}

/// Other braces may be a script's own, so only a likely slip is refused.
void refuse_near_misses(const std::string& text, const JsonValue& params) {
  std::vector<std::string> names;
  std::ranges::transform(params.items, std::back_inserter(names), &JsonValue::key);
  for (const Braces& braces : find_braces(text)) {
    const bool is_name = braces.name.find_first_of(" \t\n:,'\"$()[]") == std::string::npos;
    const std::string hint = did_you_mean(braces.name, names);
    if (is_name && !hint.empty() && !params.find(braces.name) && !braces.name.starts_with("jq.")) {
      throw UsageError(quote_placeholder(braces.name) + " is no parameter" + hint +
                       " If the braces are your program's, put a space inside them");
    }
  }
}

/// Choices are replaced by what the job takes them for, since a path must be absolute.
void check_against_job(JsonValue& space, const JsonValue& values, const JobDescription& job,
                       const Origin& origin) {
  for (const JsonValue& dimension : values.items) {
    const std::string& name = dimension.key;
    const std::string_view written = trim(space.find(name)->text);
    const ParameterType type = job.parameter(name).type;
    if (type == ParameterType::integer &&
        (written.starts_with("log") || written.starts_with("uniform"))) {
      throw UsageError(quote(name) + " takes whole numbers; write int(A,B) or choice(A,B,...)");
    }
    JsonValue checked = JsonValue::array();
    for (const JsonValue& value : dimension.items) {
      checked.items.push_back(checked_parameter(job, name, value, origin));
    }
    if (type == ParameterType::path) {
      space.set(name, std::move(checked));
    }
  }
}

}  // namespace

void settle_sweep(TaskRequest& request, JobCatalogue& catalogue, const Origin& origin,
                  const std::function<void()>& settle_trial) {
  if (!request.axes.empty()) {
    throw UsageError("a sweep has no grid or array; give a space, and the sampler 'grid'");
  }
  const JobDescription job = catalogue.find(std::string(sweep_job));
  JsonValue settings = typed_settings(request.sweep, job, origin);
  settings.set("trial", entry_for_trial(request.spec));
  const JsonValue answer = ask_job_to_check(settings);
  if (const JsonValue* points = answer.find("points"); !settings.find("trials")) {
    const int trials = settings.find("time_budget") ? most_trials : default_trials;
    settings.set(
        "trials",
        checked_parameter(job, "trials",
                          points ? *points : JsonValue::number(std::to_string(trials)), origin));
  }

  // The trial is checked with a value for each name of the space, which it does not keep.
  const JsonValue& values = *answer.find("values");
  for (const JsonValue& dimension : values.items) {
    check_parameter_name(dimension.key);
    if (request.params.find(dimension.key)) {
      throw UsageError(quote(dimension.key) + " is both a parameter and in the space; keep one");
    }
    request.params.set(dimension.key, dimension.items.at(0));
  }
  if (const std::string& trial_job = request.spec.program.job; !trial_job.empty()) {
    JsonValue space = *settings.find("space");
    check_against_job(space, values, catalogue.find(trial_job), origin);
    settings.set("space", std::move(space));
    redirect_goal(settings, catalogue.find(trial_job));
  }
  settle_trial();
  for (const std::string& word : request.spec.program.command) {
    refuse_near_misses(word, request.params);
  }
  refuse_near_misses(request.spec.name, request.params);
  std::erase_if(request.params.items,
                [&](const JsonValue& param) { return values.find(param.key) != nullptr; });
  complete_parameters(job, settings, origin);
  request.sweep = std::move(settings);
}

TaskSpec sweep_over(const TaskSpec& trial, JsonValue settings) {
  settings.set("trial", entry_for_trial(trial));
  TaskSpec sweep = trial;
  sweep.program = {.job = std::string(sweep_job), .params = settings.dump()};
  sweep.needs = {.pool = trial.needs.pool, .cpus = 0};
  sweep.policy = {};
  sweep.retention = {};
  sweep.group.clear();
  sweep.limit.reset();
  sweep.queue_volumes.clear();
  sweep.env.erase(preload_variable);
  if (!find_braces(sweep.name).empty()) {
    sweep.name.clear();
  }
  return sweep;
}

void edit_sweep(TaskSpec& sweep, JobCatalogue& catalogue,
                const std::function<void(TaskSpec&)>& edit) {
  const auto trial_in = [](const JsonValue& settings) {
    const JsonValue* entry = settings.find("trial");
    return entry ? *entry : JsonValue::object();
  };
  const JsonValue before = parse_json(sweep.program.params);
  const TaskSpec trial = read_request(trial_in(before), {}).spec;
  const std::string pool = sweep.needs.pool;
  sweep.needs = trial.needs;
  sweep.policy = trial.policy;
  sweep.retention = trial.retention;
  sweep.program.image = trial.program.image;
  edit(sweep);

  JsonValue settings = parse_json(sweep.program.params);
  if (sweep.needs != trial.needs || sweep.policy != trial.policy ||
      sweep.retention != trial.retention || sweep.program.image != trial.program.image) {
    JsonValue entry = trial_in(settings);
    set_resources_and_limits(entry, sweep);
    settings.set("trial", std::move(entry));
  }
  ask_job_to_check(settings);
  if (const JsonValue* goal = before.find("goal");
      !trial.program.job.empty() &&
      (goal == nullptr || goal->word() != settings.find("goal")->word())) {
    redirect_goal(settings, catalogue.find(trial.program.job));
  }
  sweep.program.params = settings.dump();
  sweep.program.image.clear();
  sweep.needs = {.pool = sweep.needs.pool.empty() ? pool : sweep.needs.pool, .cpus = 0};
  sweep.policy = {};
  sweep.retention = {};
}

}  // namespace jobq::intake
