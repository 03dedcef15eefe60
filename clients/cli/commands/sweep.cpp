#include <algorithm>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/submit.hpp"
#include "queue/intake/values.hpp"

namespace jobq::cli {
namespace {

Options search_options() {
  return {
      {"goal", "METRIC:min|max", "what to search for"},
      {.name = "space",
       .value = "NAME=RANGE",
       .help = "a parameter to search: log(A,B), uniform(A,B), int(A,B) or choice(A,B,...)",
       .repeats = true},
      {"trials", "N", "how many to run (default 20; or all of a grid, or as --time-budget allows)"},
      {"parallel", "N", "how many may be unfinished at once (default 4)"},
      {"sampler", "tpe|random|grid", "how trials are chosen (default tpe)"},
      {"rungs", "S1,S2,...", "the steps at which trials are compared; the best third goes on"},
      {"seed", "N", "with --parallel 1, a seed gives the same trials each time"},
      {"time-budget", "DURATION", "start no trial this long after the first"},
      {"target", "X", "start no trial once one has ended with this score or better"},
      {"keep-trials", "N", "how many of the best trials keep their checkpoints (default 3)"}};
}

/// Under the names of the job's parameters.
JsonValue read_search(const Arguments& arguments) {
  if (!arguments.has("goal") || !arguments.has("space")) {
    throw UsageError(
        "a sweep needs a goal and a space, as in --goal loss:min --space 'lr=log(1e-4,1)'");
  }
  JsonValue settings = JsonValue::object();
  for (const Option& option : search_options()) {
    if (arguments.has(option.name) && !option.repeats) {
      std::string name = option.name;
      std::ranges::replace(name, '-', '_');
      settings.set(name, JsonValue::string(arguments.text(option.name)));
    }
  }
  JsonValue space = JsonValue::object();
  for (const std::string& dimension : arguments.values("space")) {
    intake::check_text(dimension);
    const std::size_t equals = dimension.find('=');
    if (equals == std::string::npos) {
      throw UsageError("--space " + quote(dimension) + " is not of the form 'lr=log(1e-4,1)'");
    }
    const std::string name(trim(std::string_view(dimension).substr(0, equals)));
    if (space.find(name)) {
      throw UsageError("--space " + quote(name) + " is given twice; keep one");
    }
    space.set(name, JsonValue::string(dimension.substr(equals + 1)));
  }
  settings.set("space", std::move(space));
  return settings;
}

int run_sweep(const Arguments& arguments, Context& context) {
  intake::TaskRequest request = read_task_request(arguments);
  request.sweep = read_search(arguments);
  const Origin origin = origin_of(context);
  intake::Submission submission =
      make_submission(intake::one_request(std::move(request)), origin, context);
  print_added(submit(submission, origin, context));
  if (is_terminal(Stream::err)) {
    warn_of_misfits(submission.needs(), context);
  }
  return 0;
}

}  // namespace

Command sweep_command() {
  Options of_trials = enqueue_options();
  std::erase_if(of_trials, [](const Option& option) {
    return option.name == "grid" || option.name == "array";
  });
  return {{.name = "sweep",
           .summary = "search for the best parameters, and print the sweep's id",
           .details =
               "Each trial is a task, in which {NAME} is replaced by its value. Its score is the "
               "goal's metric in its result, or else the last that it reported. The options of "
               "'jq enqueue' are for each trial, but --key, --hold, --delay and --deadline are for "
               "the whole sweep. Its id stands for it in wait, cancel, retry and --after, and for "
               "its best trial in checkpoint and output.",
           .operands = {.usage = "[--] [COMMAND...]", .are_command = true},
           .options = search_options() + of_trials,
           .examples = {{"jq sweep --goal loss:min --space 'lr=log(1e-4,1)' --rungs 1,3,9 -- "
                         "python train.py --lr '{lr}'",
                         "Search, and stop bad trials early"},
                        {"jq result 7 params", "See the best trial's parameters"},
                        {"jq edit 7 --param trials=200", "Give a sweep more trials"}}},
          run_sweep};
}

}  // namespace jobq::cli
