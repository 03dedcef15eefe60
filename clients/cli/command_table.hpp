#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "clients/cli/command.hpp"

namespace jobq::cli {

struct CommandGroup {
  std::string title;
  std::vector<Command (*)()> commands;
};

/// In the order of `jq --help`. No command may be named like a filter of the JSON jq.
std::vector<CommandGroup> command_groups();
const std::vector<Command>& all_commands();

std::vector<std::string> command_names();

/// Null if there is none of that name.
const Command* find_command(std::string_view name);

/// Throws UsageError, with the nearest name, if there is none.
const Command& require_command(std::string_view name);

/// The one of `command.actions` that `word` names; null if there is none.
const Syntax* find_action(const Command& command, std::string_view word);

// Adding tasks
Command enqueue_command();
Command run_task_command();
Command shell_command();
Command submit_command();
Command sweep_command();
Command job_types_command();
Command report_command();

// Looking
Command list_command();
Command show_command();
Command why_command();
Command logs_command();
Command result_command();
Command metrics_command();
Command table_command();
Command output_command();
Command checkpoint_command();
Command best_command();
Command wait_command();
Command workers_command();
Command events_command();
Command stack_command();
Command flame_command();
/// These two have no `run`: jq-top and jq-web read the same syntax, and carry it out.
Command top_command();
Command web_command();

// Changing tasks
Command cancel_command();
Command stop_command();
Command requeue_command();
Command retry_command();
Command hold_command();
Command release_command();
Command edit_command();
Command prune_command();

// Upkeep
Command pool_command();
Command doctor_command();
Command du_command();
Command notify_command();
Command service_command();
Command init_command();
Command drain_command();
Command backup_command();
Command restore_command();
Command serve_command();
Command api_command();
Command completion_command();
Command version_command();
Command help_command();

}  // namespace jobq::cli
