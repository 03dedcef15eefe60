#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/cli/submit.hpp"
#include "queue/intake/entry_request.hpp"
#include "queue/intake/task_edit.hpp"
#include "queue/intake/values.hpp"

namespace jobq::cli {
namespace {

// An option that selects in other commands selects here too. The one that sets is named with this.
constexpr std::string_view set_prefix = "set-";

bool selects(std::string_view name) {
  static const Options options = selection_options();
  return std::ranges::find(options, name, &Option::name) != options.end();
}

Options setting_options() {
  Options options;
  for (const intake::TaskOption& setting : intake::task_options()) {
    if (setting.editable) {
      Option& option = options.emplace_back(command_line_option(setting));
      option.name.insert(0, selects(option.name) ? set_prefix : "");
    }
  }
  return options +
         Options{
             {"command", "WORDS", "a new command as a JSON array, or with --shell as a script"},
             {.name = "unset",
              .value = "WHAT",
              .help = "remove name, timeout, stall, preempt, preemptible, memory, gpu-type, "
                      "ranks, image, keep or best; or param=KEY, tag=KEY, env=KEY, label=KEY or "
                      "volume=NAME",
              .repeats = true}};
}

/// The options that set, under the names that `jq enqueue` gives them.
Arguments settings_among(const Arguments& arguments) {
  Arguments settings;
  for (Arguments::Given given : arguments.options) {
    if (!selects(given.name) && given.name != queue_option().name) {
      given.name.erase(0, given.name.starts_with(set_prefix) ? set_prefix.size() : 0);
      settings.options.push_back(std::move(given));
    }
  }
  if (settings.options.empty()) {
    throw UsageError(
        "there is nothing to change; --name and --tag select tasks, and --set-name and --set-tag "
        "set them; see 'jq edit --help'");
  }
  return settings;
}

/// Empty if none is given.
std::vector<std::string> new_command(const Arguments& settings) {
  const std::string text = settings.text("command");
  if (text.empty()) {
    return {};
  }
  if (settings.has("shell")) {
    return {text};
  }
  std::vector<std::string> words;
  if (trim(text).starts_with('[')) {
    words = intake::naming_place([] { return std::string("--command: "); },
                                 [&] { return intake::read_command(parse_json(text), false); });
  }
  if (words.empty()) {
    throw UsageError(
        R"(--command takes a JSON array such as ["python", "train.py"], or with --shell a script)");
  }
  return words;
}

void apply_to(store::TaskSettings& task, intake::TaskEdit& change, const Arguments& settings) {
  TaskSpec spec{.program = task.program,
                .name = task.name,
                .tags = task.tags,
                .cwd = task.cwd,
                .data = task.data,
                .env = task.env,
                .from_checkpoint = task.from_checkpoint,
                .priority = task.priority,
                .needs = task.needs,
                .policy = task.policy,
                .retention = task.retention};
  change.apply(spec);
  task = {.program = spec.program,
          .name = spec.name,
          .tags = spec.tags,
          .cwd = spec.cwd,
          .data = spec.data,
          .env = spec.env,
          .from_checkpoint = task.from_checkpoint,
          .priority = spec.priority.value(),
          .delay = settings.has("delay") ? std::optional(spec.delay) : std::nullopt,
          .limit = spec.limit,
          .needs = spec.needs,
          .policy = spec.policy,
          .retention = spec.retention};
}

/// Parameters, names, tags and delays are the sweep's own.
void apply_to_trial(store::TaskSettings& trial, intake::TaskEdit& change,
                    const Arguments& settings) {
  store::TaskSettings edited = trial;
  edited.program = {.image = trial.program.image};
  apply_to(edited, change, settings);
  trial.program.image = edited.program.image;
  edited.program = trial.program;
  edited.name = trial.name;
  edited.tags = trial.tags;
  edited.delay.reset();
  trial = std::move(edited);
}

int edit(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const Arguments settings = settings_among(arguments);
  const Origin origin = origin_of(context);
  intake::TaskEdit change(read_option_values(settings), settings.values("unset"),
                          new_command(settings), origin);
  const auto edit_by = [&](auto* apply) {
    return [&, apply](TaskId id, store::TaskSettings& task) {
      intake::naming_place([&] { return std::format("cannot edit task {}: ", id); },
                           [&] { apply(task, change, settings); });
    };
  };
  const store::Changes changes =
      store::edit_tasks(context.store(), selection, edit_by(apply_to), edit_by(apply_to_trial));
  if (!changes.changed.empty()) {
    std::ranges::for_each(change.doubts(), warn);
  }
  return report_changes(changes, selection, {"edit", "edited"});
}

}  // namespace

Command edit_command() {
  return {
      .syntax = {.name = "edit",
                 .summary = "change the options of tasks",
                 .details = "Ids, --group, --state, --name, --tag and --all select the tasks. The "
                            "other options set, as in 'jq enqueue', from the next attempt on. What "
                            "is not given stays as it is.",
                 .operands = selection_operands(),
                 .options = selection_options() + setting_options(),
                 .examples = {{"jq edit 7 --gpus 2 --param lr=0.01", "Mend a task before a retry"},
                              {"jq edit --group sweep --priority 10", "Move a sweep to the front"},
                              {"jq edit 7 --unset label=site", "Let it run on any worker"}}},
      .run = edit};
}

}  // namespace jobq::cli
