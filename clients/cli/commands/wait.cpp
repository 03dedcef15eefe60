#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/leader_table.hpp"
#include "clients/cli/follow/waiter.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::cli {
namespace {

/// For a person who has named a few sweeps.
void report_leaders(store::Store& store, const std::vector<TaskId>& named) {
  constexpr std::size_t most_sweeps = 10;
  if (!is_terminal(Stream::err) || named.size() > most_sweeps) {
    return;
  }
  for (const store::ViewRow& task : store::read_tasks(store, named)) {
    if (display::is_sweep(task)) {
      const display::Standing standing = display::read_standing(store, task);
      note(std::format("the trials of sweep {}: {}", task.text("id"),
                       display::describe_trials(standing)));
      print_to_stderr(leader_table(standing, Screen::of(Stream::err)));
    }
  }
}

/// Returns the exit status.
int report_outcome(store::Store& store, store::Watch& watch) {
  const store::Watch::Census census = watch.census();
  store::StateCounts bad = census.counts;
  bad.erase(TaskState::succeeded);
  bad[TaskState::skipped] -= census.unneeded;

  std::vector<TaskId> examples;
  for (const auto& [state, count] : bad) {
    std::ranges::copy(watch.first_in(state, 5 - examples.size()), std::back_inserter(examples));
  }
  for (const store::ViewRow& task : store::read_tasks(store, examples)) {
    note(std::format("task {} {}{}", task.text("id"), task.text("state"),
                     task.has("error") ? ": " + first_line(task.text("error")) : ""));
  }
  if (store::total_of(bad) > std::ssize(examples)) {
    note(std::format("{} of {} tasks did not succeed: {}", store::total_of(bad), watch.size(),
                     display::describe_counts(bad)));
  }
  const std::int64_t pruned = watch.size() - store::total_of(census.counts);
  if (pruned > 0) {
    note(std::format("cannot tell how {} ended: pruned meanwhile", counted(pruned, "task")));
  }
  return store::total_of(bad) + pruned == 0 ? 0 : 1;
}

int wait(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const std::optional<Millis> timeout = arguments.duration("timeout");
  store::Store& store = context.store();
  store::Watch watch(store, selection);
  if (watch.size() == 0) {
    throw UsageError("no task matches; 'jq list' shows the tasks");
  }
  const bool have_ended = await_end(store, watch, timeout);
  report_leaders(store, selection.ids);
  if (!have_ended) {
    note(std::format("timed out after {} ({})", format_duration(*timeout),
                     display::describe_counts(watch.census().counts)));
    return timed_out;
  }
  return report_outcome(store, watch);
}

}  // namespace

Command wait_command() {
  return {.syntax =
              {.name = "wait",
               .summary = "wait until tasks have ended",
               .details =
                   "It waits for the tasks that are selected when it starts. It exits "
                   "0 if all succeeded (one that 'jq stop' ended, and an unneeded --after-failure "
                   "task, count as fine), 1 if not, 124 on a time-out, and 2 if nothing matches.",
               .operands = selection_operands(),
               .options = selection_options() +
                          Options{{"timeout", "DURATION", "give up after this long"}},
               .examples = {{"jq wait 7 && jq result 7", ""},
                            {"jq wait --group sweep --timeout 8h", ""}}},
          .run = wait};
}

}  // namespace jobq::cli
