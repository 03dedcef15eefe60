#include "queue/intake/task_options.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/intake/data_options.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {
namespace {

using enum TaskOption::Shape;
using Kind = JsonValue::Kind;
using To = TaskRequest&;
using Value = const JsonValue&;

constexpr bool editable = true;
constexpr bool fixed = false;
constexpr int million = 1'000'000;
constexpr int most_ranks = 4096;

constexpr auto table = std::to_array<TaskOption>({
    {"job", "NAME", "run a registered job, not a command; see 'jq job-types'", single, fixed,
     [](To to, Value value) { to.spec.program.job = checked_name(value.text); }},
    {"shell", "", "join the command's words, and run them with sh -c", flag, editable,
     [](To to, Value value) { to.spec.program.shell = value.text == "true"; }},
    {"param", "KEY=VALUE", "a parameter, for the job or for {KEY} in the command", pairs, editable,
     add_parameter},
    {"grid", "KEY=V1,V2", "a task for each value; several grids multiply", pairs, fixed,
     [](To to, Value pair) { add_axis(to, read_grid(pair.key, pair)); }},
    {"array", "A-B", "a task for each parameter i from A to B; A-B:STEP goes in steps", single,
     fixed, [](To to, Value value) { add_axis(to, read_array(value.text)); }},

    {"name", "NAME", "a name for people; may hold {KEY}", single, editable,
     [](To to, Value value) { to.spec.name = checked_name(value.text); }},
    {"group", "GROUP", "a group to select, limit and wait for as one", single, fixed,
     [](To to, Value value) { to.spec.group = checked_name(value.text); }},
    {"tag", "KEY=VALUE", "a tag to select by", pairs, editable,
     [](To to, Value pair) { add_label(to.spec.tags, pair); }},
    {"key", "KEY", "if a task has this key, give its id and add nothing; may hold {KEY}", single,
     fixed, [](To to, Value value) { to.spec.key = checked_name(value.text); }},

    {"after", "ID,...", "start when all of these have succeeded", tasks, fixed,
     [](To to, Value value) { add_dependency(to.spec, DependencyKind::after, value); }},
    {"after-any", "ID,...", "start when all of these have ended, in any way", tasks, fixed,
     [](To to, Value value) { add_dependency(to.spec, DependencyKind::after_any, value); }},
    {"after-failure", "ID,...", "start if one of these fails", tasks, fixed,
     [](To to, Value value) { add_dependency(to.spec, DependencyKind::after_failure, value); }},
    {"after-group", "GROUP", "start when all that are in the group now have ended", list, fixed,
     [](To to, Value value) { to.spec.after_groups.push_back(checked_name(value.text)); }},
    {"priority", "N", "higher starts first (default 0)", single, editable,
     [](To to, Value value) {
       to.spec.priority = integer_between(value, -1000 * million, 1000 * million);
     }},
    {"preempt", "", "make room by requeueing tasks of lower priority that have a checkpoint", flag,
     editable, [](To to, Value value) { to.spec.policy.preempts = value.text == "true"; }},
    {"preemptible", "", "let --preempt requeue this task even without a checkpoint", flag, editable,
     [](To to, Value value) { to.spec.policy.is_preemptible = value.text == "true"; }},
    {"delay", "DURATION", "start no sooner than this from now", single, editable,
     [](To to, Value value) { to.spec.delay = parse_duration(value.text); }},
    {"hold", "", "start only after 'jq release'", flag, fixed,
     [](To to, Value value) { to.spec.hold = value.text == "true"; }},
    {"limit", "N", "run at most N of the group at once; 0 lifts the limit", single, editable,
     [](To to, Value value) { to.spec.limit = integer_between(value, 0, million); }},

    {"retries", "N", "run again after a failure, up to N times (default 0)", single, editable,
     [](To to, Value value) { to.spec.policy.retries = integer_between(value, 0, million); }},
    {"backoff", "DURATION", "the pause before the first retry, which doubles (default 1s)", single,
     editable, [](To to, Value value) { to.spec.policy.backoff = parse_duration(value.text); }},
    {"timeout", "DURATION", "stop an attempt that runs longer", single, editable,
     [](To to, Value value) { to.spec.policy.timeout = timeout_from(value); }},
    {"stall", "DURATION", "fail an attempt that prints, reports and computes nothing for this long",
     single, editable, [](To to, Value value) { to.spec.policy.stall = timeout_from(value); }},
    {"deadline", "DURATION", "cancel it if it has not ended this long from now, started or not",
     single, fixed, [](To to, Value value) { to.spec.deadline = timeout_from(value); }},
    {"grace", "DURATION", "the time from SIGTERM to SIGKILL (default 60s)", single, editable,
     [](To to, Value value) { to.spec.policy.grace = parse_duration(value.text); }},

    {"cpus", "N", "CPUs (default 1)", single, editable,
     [](To to, Value value) { to.spec.needs.cpus = integer_between(value, 1, million); }},
    {"memory", "SIZE", "memory to set aside, and not to exceed", single, editable,
     [](To to, Value value) { to.spec.needs.memory = memory_from(value); }},
    {"gpus", "N", "GPUs; 0.25 shares one (default 0)", single, editable,
     [](To to, Value value) { to.spec.needs.gpu_millis = gpu_millis_from(value); }},
    {"gpu-type", "TYPE", "only GPUs whose model has this in its name, such as 4090", single,
     editable, [](To to, Value value) { to.spec.needs.gpu_type = checked_name(value.text); }},
    {"ranks", "N", "N processes that start together, each with these CPUs, memory and GPUs", single,
     editable,
     [](To to, Value value) { to.spec.needs.ranks = integer_between(value, 1, most_ranks); }},
    {"pool", "POOL", "only on the workers of this pool (default: default)", single, editable,
     [](To to, Value value) { to.spec.needs.pool = checked_name(value.text); }},
    {"label", "KEY=VALUE", "only on a worker with this label", pairs, editable,
     [](To to, Value pair) { add_label(to.spec.needs.labels, pair); }},
    {"volume", "NAME", "only on a worker with this volume, given in $JQ_VOLUME_<NAME>", list,
     editable, [](To to, Value value) { add_volume(to.spec.needs.volumes, value); }},
    {"queue-volume", "NAME", "the same on any worker; the queue makes and keeps the volume", list,
     fixed, [](To to, Value value) { add_volume(to.spec.queue_volumes, value); }},
    {"data", "NAME=DIR", "a data set to read, sent to hosts that lack it; in $JQ_DATA_<NAME>",
     pairs, fixed, [](To to, Value pair) { add_data(to.spec.data, pair); }},

    {"keep", "N", "keep the best N checkpoints, and the latest (default: all)", single, editable,
     [](To to, Value value) { to.spec.retention.keep = integer_between(value, 0, million); }},
    {"best", "METRIC:min|max", "what makes a checkpoint best (default: being newest)", single,
     editable, [](To to, Value value) { to.spec.retention.best = objective_from(value); }},
    {"from-checkpoint", "ID", "start from the checkpoint of this task", single, fixed,
     [](To to, Value value) { to.spec.from_checkpoint = task_id_from(value); }},

    {"env", "KEY[=VALUE]", "a variable for any host; with no value, yours", pairs, editable,
     [](To to, Value pair) { add_variable(to.spec.env, pair); }},
    {"preload", "MODULE,...", "fork a Python command from an interpreter that has imported these",
     list, fixed, [](To to, Value value) { add_preloads(to.spec.env, value); }},
    {"image", "IMAGE", "run in this container image, on a worker with --container-command", single,
     editable, [](To to, Value value) { to.spec.program.image = checked_image(value.text); }},
    {"cwd", "DIR", "run in this folder (default: the current one)", single, editable,
     [](To to, Value value) { to.spec.cwd = folder_from(value); }},
    {"upload", "DIR", "run in a snapshot of this folder, less what .gitignore names", single, fixed,
     [](To to, Value value) { to.spec.upload = folder_from(value); }},
    {"upload-limit", "SIZE", "refuse a larger snapshot (default 256M)", single, fixed,
     [](To to, Value value) { to.upload_limit = parse_size(value.text); }},
});

JsonValue split_pair(const TaskOption& option, const JsonValue& value) {
  const std::size_t equals = value.text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    // What was meant for a variable may be a secret.
    throw UsageError(option.name == "env"
                         ? "the value is not of the form KEY=VALUE, and is not the name of a "
                           "variable that you have exported"
                         : quote(value.word()) + " is not of the form " +
                               std::string(option.value));
  }
  JsonValue pair = JsonValue::infer(value.text.substr(equals + 1));
  pair.key = value.text.substr(0, equals);
  return pair;
}

void set_one(TaskRequest& request, const TaskOption& option, const JsonValue& value) {
  if (option.shape == pairs) {
    option.take(request, split_pair(option, value));
  } else if (option.shape == flag) {
    const std::optional<bool> is_set = read_boolean(value.text);
    if (!is_set) {
      throw UsageError(quote(value.word()) + " is neither true nor false");
    }
    option.take(request, JsonValue::boolean(*is_set));
  } else if (value.is(Kind::string) || value.is(Kind::number)) {
    option.take(request, value);
  } else {
    throw UsageError(quote(value.word()) + " is not a string or a number");
  }
}

}  // namespace

std::span<const TaskOption> task_options() {
  return table;
}

const TaskOption* find_task_option(std::string_view name) {
  const auto* const found = std::ranges::find(table, name, &TaskOption::name);
  return found == table.end() ? nullptr : found;
}

void set_option(TaskRequest& request, const TaskOption& option, const JsonValue& value) {
  if (option.shape == pairs && value.is(Kind::object)) {
    for (const JsonValue& pair : value.items) {
      option.take(request, pair);
    }
  } else if (option.shape != flag && option.shape != single && value.is(Kind::array)) {
    for (const JsonValue& item : value.items) {
      set_one(request, option, item);
    }
  } else {
    set_one(request, option, value);
  }
}

TaskRequest request_from(std::span<const OptionValue> values, TaskSpec spec) {
  TaskRequest request{.spec = std::move(spec)};
  for (const OptionValue& given : values) {
    naming_place([&] { return "--" + std::string(given.option->name) + ": "; },
                 [&] { set_option(request, *given.option, given.value); });
  }
  return request;
}

}  // namespace jobq::intake
