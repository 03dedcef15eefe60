#include "clients/cli/command_table.hpp"

#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/commands/top.hpp"
#include "clients/cli/commands/web.hpp"

namespace jobq {
namespace {

Command with_queue_option(Command command) {
  command.syntax.options.push_back(queue_option());
  return command;
}

std::vector<CommandGroup> make_table() {
  std::vector<CommandGroup> table;
  const auto group = [&](const char* title) { table.push_back({.title = title}); };
  const auto add = [&](Command command) {
    table.back().commands.push_back(with_queue_option(std::move(command)));
  };

  group("Adding tasks:");
  add(enqueue_command());
  add(run_task_command());
  add(submit_command());
  add(job_types_command());
  add(report_command());

  group("Looking:");
  add(list_command());
  add(top_command());
  add(show_command());
  add(why_command());
  add(logs_command());
  add(result_command());
  add(metrics_command());
  add(output_command());
  add(checkpoint_command());
  add(best_command());
  add(wait_command());
  add(workers_command());
  add(events_command());
  add(stack_command());
  add(flame_command());
  add(web_command());

  group("Changing tasks:");
  add(cancel_command());
  add(retry_command());
  add(hold_command());
  add(release_command());
  add(edit_command());
  add(prune_command());

  group("Upkeep:");
  add(pool_command());
  add(doctor_command());
  add(service_command());
  add(init_command());
  add(drain_command());
  add(backup_command());
  add(restore_command());
  add(serve_command());
  add(completion_command());
  add(version_command());
  add(help_command());
  return table;
}

}  // namespace

const std::vector<CommandGroup>& command_table() {
  static const std::vector<CommandGroup> table = make_table();
  return table;
}

std::vector<std::string> command_names() {
  std::vector<std::string> names;
  for (const CommandGroup& group : command_table()) {
    for (const Command& command : group.commands) {
      names.push_back(command.syntax.name);
    }
  }
  return names;
}

const Command* find_command(std::string_view name) {
  // Scripts call this one in loops, and making the whole table would be a tenth of its time.
  if (name == "enqueue") {
    static const Command enqueue = with_queue_option(enqueue_command());
    return &enqueue;
  }
  for (const CommandGroup& group : command_table()) {
    for (const Command& command : group.commands) {
      if (command.syntax.name == name) {
        return &command;
      }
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

}  // namespace jobq
