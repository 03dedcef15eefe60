#include "clients/cli/submit.hpp"

#include <algorithm>
#include <format>
#include <future>
#include <set>
#include <system_error>

#include "base/errors.hpp"
#include "base/process_limits.hpp"
#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/text.hpp"
#include "clients/cli/read_ahead.hpp"
#include "clients/cli/remote/caller.hpp"
#include "clients/display/formats.hpp"
#include "queue/intake/text_file.hpp"
#include "queue/model/container_command.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/git_state.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/pools.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/tasks/batch.hpp"
#include "queue/store/tasks/pruned_inputs.hpp"

namespace jobq::cli {
namespace {

/// Worth a second thread.
constexpr std::size_t large_batch = 2000;

std::optional<std::string> place_without_this_folder(const intake::Submission& submission,
                                                     const Origin& origin, store::Store& store) {
  if (origin.is_foreign) {
    return "the queue's host";
  }
  for (const Needs& needs : submission.needs()) {
    const std::string name = needs.pool.empty() ? std::string(default_pool) : needs.pool;
    if (const auto pool = store::find_pool(store.database(), name);
        pool && !pool->spec.worker.shared_home) {
      return "pool " + name;
    }
  }
  return std::nullopt;
}

void warn_of_pruned_inputs(store::Store& store, const std::vector<TaskId>& added) {
  if (added.empty()) {
    return;
  }
  const auto [first, last] = std::ranges::minmax(added);
  std::set<TaskId> inputs;
  for (const store::PrunedInput& pruned :
       store::find_pruned_inputs(store.database(), first, last)) {
    inputs.insert(pruned.input);
  }
  if (!inputs.empty()) {
    warn(std::format("the files of task {} were pruned, so what follows it gets no output from it",
                     display::describe_ids({inputs.begin(), inputs.end()})));
  }
}

}  // namespace

Origin origin_of(const Context& context) {
  if (context.caller()) {
    return context.caller()->origin;
  }
  std::error_code error;
  const fs::path folder = fs::current_path(error);
  if (error) {
    throw UsageError("cannot tell the current folder (" + error.message() + "); change to another");
  }
  Origin origin{.cwd = folder, .environment = context.environment(), .umask = describe_own_umask()};
  origin.environment["JQ_LIMITS"] = describe_own_limits();
  return origin;
}

std::string read_task_file(const std::string& file, const Context& context) {
  return context.caller() ? context.caller()->text
                          : intake::read_text_file(file, intake::limits::file_bytes);
}

intake::Submission make_submission(intake::RequestSource requests, const Origin& origin,
                                   const Context& context) {
  if (context.caller()) {
    return {std::move(requests), origin, intake::limits::call, context.caller()->uploads};
  }
  return {std::move(requests), origin};
}

std::vector<TaskId> submit(intake::Submission& submission, Origin origin, Context& context) {
  submission.data_check().throw_if_failed();
  intake::anchor_jobs_path(origin);
  // Asking git takes longer than opening the queue, so the two go side by side.
  std::future<std::optional<GitState>> git;
  if (context.caller() == nullptr && storage::repository_root(origin.cwd)) {
    git = std::async(std::launch::async, storage::git_state, origin.cwd);
  }
  store::Store& store = context.store();
  if (git.valid()) {
    origin.git = git.get();
  }
  store.require_own_storage();
  store::check_dependencies(store.database(), submission.dependencies());
  submission.upload_projects([&](const std::string& pool) {
    return store::may_lack_submitters_folders(store.database(),
                                              pool.empty() ? std::string(default_pool) : pool);
  });
  submission.make_uploads(store.storage(), origin);
  if (const std::string link = submission.outward_link(intake::UploadScope::code); !link.empty()) {
    warn("the link " + quote(link) +
         " leads out of the project's code, and what it names does not go along to another host; "
         "if the task needs that, put a copy in its place, or upload a folder that holds both");
  }
  if (const std::string link = submission.outward_link(intake::UploadScope::unignored);
      !link.empty()) {
    if (const auto place = place_without_this_folder(submission, origin, store)) {
      throw UsageError(std::format(
          "the link {} leads out of the upload, and {} does not share this host's folders; name it "
          "in .gitignore, put a copy in its place, or make it an absolute path that is right there",
          quote(link), *place));
    }
  }
  std::vector<TaskId> ids;
  try {
    const store::TaskSource source = [&](const store::TaskSink& sink) {
      submission.for_each(sink);
    };
    ids = store::enqueue(store, origin,
                         submission.size() > large_batch ? read_ahead(source) : source);
  } catch (const UsageError& error) {
    if (!submission.shares_lines()) {
      throw;
    }
    throw UsageError(std::string(error.what()) + " (each entry counts as a line here)");
  }
  for (const std::string& doubt : submission.doubts()) {
    warn(doubt);
  }
  if (submission.dependencies().may_reach_outside()) {
    warn_of_pruned_inputs(store, ids);
  }
  if (submission.relies_on_origin() && is_terminal(Stream::err)) {
    if (const auto place = place_without_this_folder(submission, origin, store)) {
      note(*place +
           " does not share this folder, so the command runs in its output folder and without "
           "your environment; see --upload, --cwd and --env");
    }
  }
  return ids;
}

// Told only that the call failed, a user would add the tasks again.
void print_added(const std::vector<TaskId>& ids) {
  try {
    print_ids(ids);
  } catch (const std::system_error& error) {
    throw UserError(std::format("{}; the tasks are in the queue all the same: {}", error.what(),
                                display::describe_ids(ids)));
  }
}

void warn_of_misfits(const std::vector<Needs>& needs, Context& context) {
  std::vector<Capacity> capacities;
  for (const store::WorkerRecord& worker : store::running_workers(context.store())) {
    if (worker.state == WorkerState::live) {
      capacities.push_back(worker.capacity);
    }
  }
  std::set<std::string> told;
  for (Needs wanted : needs) {
    wanted.pool = wanted.pool.empty() ? default_pool : wanted.pool;
    const std::optional<std::string> shortfall = explain_shortfall(wanted, capacities);
    std::string warning;
    if (const std::optional<store::Reason> pool = store::explain_pool(context.store(), wanted)) {
      warning =
          pool->lasting && (shortfall || pool->kind == "pool-not-running") ? pool->detail : "";
    } else if (capacities.empty()) {
      warning = std::format("no worker is running; start one with 'jq-worker{}'",
                            container_option_for(wanted)) +
                store::hint_at_pools(context.store(), wanted);
    } else if (shortfall) {
      warning = "no worker that is running can take the task: it " + *shortfall +
                store::hint_at_pools(context.store(), wanted);
    }
    if (!warning.empty() && told.insert(warning).second) {
      warn(warning);
    }
  }
}

}  // namespace jobq::cli
