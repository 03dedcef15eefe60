#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "queue/model/ids.hpp"
#include "queue/model/resources.hpp"
#include "queue/model/retention.hpp"
#include "queue/model/state.hpp"

namespace jobq {

/// What a task runs: a command or a registered job. All text is UTF-8 without zero bytes.
struct Program {
  /// With its placeholders. Empty for a job; {"sh", "-c", script} under `shell`.
  std::vector<std::string> command;
  bool shell = false;
  std::string job;
  /// A JSON object.
  std::string params = "{}";
  /// The container to run it in; empty for the host itself.
  std::string image;

  bool operator==(const Program&) const = default;
};

struct RunPolicy {
  int retries = 0;
  /// The pause before the first retry; it doubles with each failure.
  Millis backoff = std::chrono::seconds(1);
  /// For each attempt.
  std::optional<Millis> timeout;
  /// From SIGTERM to SIGKILL.
  Millis grace = std::chrono::seconds(60);
  /// An attempt fails that prints, reports and computes nothing for this long.
  std::optional<Millis> stall;
  /// It may take the room of running tasks of lower priority.
  bool preempts = false;
  /// It may lose its room even if it has no checkpoint.
  bool is_preemptible = false;

  bool operator==(const RunPolicy&) const = default;
};

struct Dependency {
  DependencyKind kind = DependencyKind::after;
  /// An existing task, or every task of that name in the same batch.
  std::variant<TaskId, std::string> on;

  bool operator==(const Dependency&) const = default;
};

/// Whether `jq retry` of a child's parent runs the child again too.
enum class WithParent : std::uint8_t { never, unless_done, unless_succeeded, afresh };

constexpr auto enumerator_names(WithParent) {
  return std::to_array<std::string_view>({"never", "unless-done", "unless-succeeded", "afresh"});
}

struct GitState {
  std::string commit;
  bool dirty = false;

  bool operator==(const GitState&) const = default;
};

/// Folders and files that a task only reads, by name. The paths are absolute, on the queue's host.
using DataSets = std::map<std::string, std::string>;

/// One task as it was asked for, already checked, with grids multiplied out. Empty text is unset.
struct TaskSpec {
  Program program;

  std::string name;
  std::string group;
  std::string key;
  Labels tags;

  /// Absolute. Empty: the submitter's folder, or the parent's folder or upload for a child.
  std::string cwd;
  /// A snapshot, relative to storage. The task runs in a copy of it.
  std::string upload;
  /// Of the folder that the snapshot was taken of.
  std::optional<GitState> upload_git;
  /// A snapshot too, which the task only reads.
  std::string attachment;
  /// The volumes that the queue makes and keeps, for workers that offer none of that name.
  std::set<std::string> queue_volumes;
  DataSets data;
  /// From `--env`, laid over the submitter's environment.
  Environment env;

  std::vector<Dependency> dependencies;
  std::vector<std::string> after_groups;
  std::optional<TaskId> from_checkpoint;

  /// Unset: the parent's for a child, else 0.
  std::optional<int> priority;
  Millis delay{0};
  /// It is cancelled unless it has ended this long after it was added, or retried.
  std::optional<Millis> deadline;
  bool hold = false;
  /// Of a child: once its parent has moved on, its files go and it is no longer among the inputs.
  bool ephemeral = false;
  WithParent retry_with_parent = WithParent::never;
  /// The exit code by which it says that it was not needed, and is skipped.
  std::optional<int> skip_code;
  /// Becomes the limit of the whole of `group`; 0 lifts it.
  std::optional<int> limit;

  Needs needs;
  RunPolicy policy;
  Retention retention;

  bool operator==(const TaskSpec&) const = default;
};

/// Where a batch of tasks was enqueued from.
struct Origin {
  std::string cwd;
  Environment environment;
  std::optional<GitState> git;
  /// On another host, with a home folder of its own: `cwd` and `environment` mean nothing here.
  bool is_foreign = false;
  /// In octal. Unlike the environment, it goes to every host.
  std::string umask;
};

}  // namespace jobq
