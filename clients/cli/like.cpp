#include "clients/cli/like.hpp"

#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/remote/caller.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/cli/shell/shell_task.hpp"
#include "clients/cli/submit.hpp"
#include "clients/display/formats.hpp"
#include "queue/intake/task_copy.hpp"
#include "queue/intake/values.hpp"
#include "queue/storage/git_state.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/original.hpp"

namespace jobq::cli {
namespace {

/// Turns `snapshot` into a folder that counts as uploaded already.
intake::TakenUpload& reuse_snapshot(std::string& snapshot, intake::UploadScope scope,
                                    WantedTask& wanted, const storage::Storage& storage) {
  const fs::path folder = storage.resolve(snapshot);
  storage.require_present();
  if (!fs::is_directory(folder)) {
    throw UsageError(std::format("its stored code {} is gone; {}", quote(folder.native()),
                                 scope == intake::UploadScope::whole
                                     ? "submit the function again"
                                     : "name the code's folder with --upload"));
  }
  intake::TakenUpload& taken = wanted.uploads[{.path = folder, .scope = scope}];
  taken.snapshot = std::exchange(snapshot, folder);
  return taken;
}

/// Lets a new command name the snapshot's files by their first paths. Which folders the snapshot
/// holds whole is no longer known, so none counts as that.
intake::UploadSource source_of_snapshot(const TaskSpec& spec) {
  intake::UploadSource source{.git = spec.upload_git};
  if (const std::string from = value_of(spec.env, "JQ_UPLOADED_FROM"); !from.empty()) {
    source.paths = {from};
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(spec.upload)) {
    if (fs::is_directory(entry.symlink_status())) {
      source.partial_folders.push_back(entry.path().lexically_relative(spec.upload));
    }
  }
  std::ranges::sort(source.partial_folders);
  return source;
}

/// For a copy without stored code, which runs whatever is in the original's folder now.
void look_at_folder(Origin& origin, const TaskSpec& spec, store::Store& store) {
  if (origin.is_foreign) {
    return;
  }
  if (std::error_code gone;
      spec.cwd.empty() && !fs::is_directory(origin.cwd, gone) &&
      !store::may_lack_submitters_folders(store.database(), spec.needs.pool)) {
    throw UsageError(std::format(
        "it has no stored code, and its folder {} is gone; name another with --cwd or --upload",
        quote(origin.cwd)));
  }
  const std::optional<GitState> then = std::exchange(origin.git, storage::git_state(origin.cwd));
  if (then && then != origin.git && spec.program.job.empty()) {
    warn(std::format(
        "the original has no stored code, and {} has changed since it was added at commit {:.7}",
        quote(origin.cwd), then->commit));
  }
}

void check_pruned_dependencies(const std::vector<TaskId>& pruned, const intake::TaskCopy& copy) {
  if (pruned.empty() || !copy.keeps_dependencies) {
    return;
  }
  const std::string cause = "its dependency " + display::describe_ids(pruned) + " was pruned";
  if (intake::reads_inputs(copy.request)) {
    throw UsageError(cause + "; name others with --after, or none with --unset after");
  }
  warn(cause + ", so the new task goes without it");
}

void take_from_original(TaskId id, const Arguments& arguments, WantedTask& wanted,
                        store::Store& store) {
  store::Original original = store::read_original(store, id);
  // It would write to that workflow's volumes, and be selected as one of its steps.
  if (const auto tag = original.spec.tags.find("workflow");
      original.is_child && tag != original.spec.tags.end() &&
      original.spec.env.contains("JQ_WORKFLOW_RUN")) {
    throw UsageError(std::format("it is a step of workflow {0}; use --like {0}", tag->second));
  }
  if (original.spec.env.contains(shell_socket_variable)) {
    throw UsageError("it is an interactive shell; run 'jq shell' again");
  }
  if (original.origin.is_foreign) {
    original.origin.environment = current_environment();  // Only to find jobs and git.
  }
  wanted.read_at.environment = original.origin.environment;
  intake::TaskCopy copy = intake::copy_task(original.spec,
                                            {.values = read_option_values(arguments),
                                             .unset = arguments.values("unset"),
                                             .command = arguments.operands},
                                            wanted.read_at);
  check_pruned_dependencies(original.pruned_dependencies, copy);
  std::ranges::for_each(copy.doubts, warn);
  wanted.request = std::move(copy.request);

  TaskSpec& spec = wanted.request.spec;
  if (!spec.attachment.empty()) {
    reuse_snapshot(spec.attachment, intake::UploadScope::whole, wanted, store.storage());
  }
  if (arguments.has("cwd") || arguments.has("upload")) {
    original.origin.cwd = wanted.origin.cwd;
    original.origin.git = wanted.origin.git;
  } else if (spec.upload.empty()) {
    look_at_folder(original.origin, spec, store);
  } else {
    intake::TakenUpload& taken =
        reuse_snapshot(spec.upload, intake::UploadScope::unignored, wanted, store.storage());
    taken.source = source_of_snapshot(spec);
  }
  wanted.origin = std::move(original.origin);
}

}  // namespace

Options like_options() {
  return {
      {"like", "ID",
       "start from this task's command, options, environment and upload; what is given here "
       "changes them"},
      {.name = "unset",
       .value = "WHAT",
       .help = "with --like: leave out group, deadline, after, from-checkpoint, data=NAME, or what "
               "'jq edit --unset' takes",
       .repeats = true}};
}

WantedTask read_wanted_task(const Arguments& arguments, Context& context) {
  WantedTask wanted{.request = read_task_request(arguments), .read_at = origin_of(context)};
  wanted.origin = wanted.read_at;
  if (context.caller()) {
    wanted.uploads = context.caller()->uploads;
  }
  if (arguments.has("like")) {
    const TaskId id = read_task_id(arguments.text("like"));
    intake::naming_place([&] { return std::format("--like {}: ", id); },
                         [&] { take_from_original(id, arguments, wanted, context.store()); });
  } else if (arguments.has("unset")) {
    throw UsageError("--unset leaves out an option of another task; add --like ID");
  }
  return wanted;
}

}  // namespace jobq::cli
