#include "base/terminal/console.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/like.hpp"
#include "clients/cli/submit.hpp"

namespace jobq::cli {
namespace {

int run_enqueue(const Arguments& arguments, Context& context) {
  // Tasks with one key are one task.
  arguments.refuse_together("from", "key");
  arguments.refuse_together("from", "like");
  WantedTask wanted = read_wanted_task(arguments, context);
  const std::string file = arguments.text("from");
  const std::string text = file.empty() ? "" : read_task_file(file, context);

  intake::Submission submission(file.empty() ? intake::one_request(std::move(wanted.request))
                                             : intake::requests_in(text, std::move(wanted.request)),
                                wanted.read_at, intake::limits::call, wanted.uploads);
  if (submission.size() == 0) {
    warn("there is no task in " + (file == "-" ? "the input" : file));
    return 0;
  }
  print_added(submit(submission, std::move(wanted.origin), context));
  if (is_terminal(Stream::err)) {
    warn_of_misfits(submission.needs(), context);
  }
  return 0;
}

}  // namespace

Command enqueue_command() {
  return {
      {.name = "enqueue",
       .summary = "add tasks, and print their ids",
       .details =
           "The command runs word for word, in this folder and with this environment. In it {KEY} "
           "is replaced by a parameter, {jq.output} by the task's own folder, {jq.checkpoint} by "
           "the checkpoint to resume from, and {jq.input.NAME.output}, .checkpoint and .result.KEY "
           "by those of a task that it runs after.\n"
           "Durations read as 90s, 5m or 2h, and sizes as 512M or 8G.",
       .operands = {.usage = "[--] [COMMAND...]", .are_command = true},
       .options = enqueue_options() + like_options() +
                  Options{{"from", "FILE",
                           "many tasks, all or none, from JSON Lines (- is stdin): the keys "
                           "are these options and \"command\"; options given here are "
                           "the defaults"}},
       .examples = {{"jq enqueue --gpus 1 -- python train.py --out '{jq.output}'",
                     "Run a script on a GPU"},
                    {"jq enqueue --job train --param epochs=3", "Run a registered job"},
                    {"jq enqueue --job evaluate --after 7", "Start when task 7 has succeeded"},
                    {"jq enqueue --group sweep --grid lr=0.1,0.01 -- python train.py --lr '{lr}'",
                     "Add a task for each value"},
                    {"jq enqueue --like 7 --param lr=0.01", "Task 7 again, with one change"},
                    {"jq enqueue --from tasks.jsonl", "Add a whole graph"}}},
      run_enqueue};
}

}  // namespace jobq::cli
