#include "clients/cli/command_table.hpp"

#include <algorithm>
#include <format>
#include <iterator>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"

namespace jobq::cli {
namespace {

Command with_queue_option(Command (*make)()) {
  Command command = make();
  command.syntax.options.push_back(queue_option());
  return command;
}

}  // namespace

std::vector<CommandGroup> command_groups() {
  return {
      {"Adding tasks:",
       {enqueue_command, run_task_command, shell_command, submit_command, sweep_command,
        job_types_command, report_command}},
      {"Looking:",
       {list_command, top_command, show_command, why_command, logs_command, result_command,
        metrics_command, table_command, output_command, checkpoint_command, best_command,
        wait_command, workers_command, events_command, stack_command, flame_command, web_command}},
      {"Being told:", {notify_command}},
      {"Changing tasks:",
       {cancel_command, stop_command, requeue_command, retry_command, hold_command, release_command,
        edit_command, prune_command}},
      {"Upkeep:",
       {pool_command, doctor_command, du_command, service_command, init_command, drain_command,
        backup_command, restore_command, serve_command, api_command, completion_command,
        version_command, help_command}}};
}

const std::vector<Command>& all_commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> commands;
    for (const CommandGroup& group : command_groups()) {
      std::ranges::transform(group.commands, std::back_inserter(commands), with_queue_option);
    }
    return commands;
  }();
  return all;
}

std::vector<std::string> command_names() {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    names.push_back(command.syntax.name);
  }
  return names;
}

const Command* find_command(std::string_view name) {
  // Scripts call this one in loops, and making the whole table would be a tenth of its time.
  if (name == "enqueue") {
    static const Command enqueue = with_queue_option(enqueue_command);
    return &enqueue;
  }
  for (const Command& command : all_commands()) {
    if (command.syntax.name == name) {
      return &command;
    }
  }
  return nullptr;
}

const Syntax* find_action(const Command& command, std::string_view word) {
  const auto found = std::ranges::find(
      command.actions, std::format("{} {}", command.syntax.name, word), &Syntax::name);
  return found == command.actions.end() ? nullptr : &*found;
}

const Command& require_command(std::string_view name) {
  if (const Command* command = find_command(name)) {
    return *command;
  }
  const std::string hint = did_you_mean(name, command_names());
  throw UsageError("unknown command " + quote(name) +
                   (hint.empty() ? std::format("; see '{} --help'", program_name()) : hint));
}

}  // namespace jobq::cli
