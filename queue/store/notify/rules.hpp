#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

// The rules of `jq notify`. No message of a worker's leads here, so no machine can add one.

namespace jobq::store {

using RuleId = std::int64_t;

struct NotifyCommand {
  std::vector<std::string> words;
  fs::path cwd;
  Environment environment;
  mode_t umask = 0;
  Millis timeout{0};
};

struct NotifyRule {
  std::vector<TaskState> states;
  /// Empty for any.
  std::string group;
  /// Without it, a task is left out if its parent is in the group too, or there is no group.
  bool includes_children = false;
  NotifyCommand command;
};

/// It applies to the tasks that end from now on.
RuleId add_notify_rule(Store& store, const NotifyRule& rule);

// These two throw UsageError if there is no such rule.

/// Returns how many ends it had not delivered.
std::int64_t remove_notify_rule(Store& store, RuleId rule);

/// Lifts its pause, and gives the ends that have failed all their tries again. Returns how many
/// ends now wait.
std::int64_t resume_notify_rule(Store& store, RuleId rule);

/// As `jq notify list --json` prints them.
std::vector<ViewRow> read_notify_rules(Store& store);

/// Nullopt if the rule is removed or paused.
std::optional<NotifyCommand> find_notify_command(Store& store, RuleId rule);

}  // namespace jobq::store
