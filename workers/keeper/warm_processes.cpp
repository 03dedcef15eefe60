#include "workers/keeper/warm_processes.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "workers/keeper/python_loader.hpp"

namespace jobq::workers {
namespace {

/// Enough for a server and its clients that differ in their CPUs or GPUs.
constexpr std::size_t most_kept = 3;

/// Those that differ from one task to the next, and that no library reads as it is loaded.
bool is_tasks_own(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>({"JQ_TASK",
                                                          "JQ_ATTEMPT",
                                                          "JQ_PARAMS",
                                                          "JQ_OUTPUT",
                                                          "JQ_STAGING",
                                                          "JQ_EVENTS",
                                                          "JQ_INPUTS",
                                                          "JQ_CHECKPOINT",
                                                          "JQ_RESUMED",
                                                          "JQ_COPIES",
                                                          "JQ_MARKER",
                                                          "JQ_UPLOAD",
                                                          "JQ_ATTACHMENT",
                                                          "MASTER_PORT",
                                                          "TORCHELASTIC_RUN_ID",
                                                          "TORCHELASTIC_RESTART_COUNT",
                                                          "WANDB_RUN_ID",
                                                          "JQ_WANDB_RUN_ID",
                                                          "PWD",
                                                          "OLDPWD",
                                                          "SHLVL",
                                                          "_"});
  return std::ranges::count(names, name) > 0 || name.starts_with("JQ_VALUE_");
}

/// An empty entry, as `LD_LIBRARY_PATH=/lib:$UNSET` leaves, stands for the current folder.
bool loads_from_current_folder(const Environment& environment) {
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"}) {
    std::string list = value_of(environment, name);
    std::ranges::replace_if(list, [](char mark) { return mark == ' ' || mark == ';'; }, ':');
    if (!list.empty() && !std::ranges::all_of(split(list, ':'), [](const std::string& entry) {
          return entry.starts_with('/');
        })) {
      return true;
    }
  }
  return false;
}

}  // namespace

WarmProcesses::Entry::Entry(Kind its_kind, const RunOrder& order,
                            const TaskDescriptors& descriptors)
    : kind(std::move(its_kind)),
      process(order, descriptors, kind.program, kind.shared, kind.loader),
      keep(order.keep_warm_ms) {}

int WarmProcesses::launch(const RunOrder& order, const TaskDescriptors& descriptors) {
  rest();
  if (order.keep_warm_ms > 0 && order.preload.empty()) {
    return launch_warm(order, descriptors, {});
  }
  if (order.keep_warm_ms > 0) {
    const RunOrder interpreted = with_interpreter(order);
    if (std::vector<std::string> loader = python_loader(interpreted); !loader.empty()) {
      return launch_warm(interpreted, descriptors, std::move(loader));
    }
  }
  return jobq::workers::launch(order, descriptors);
}

int WarmProcesses::launch_warm(const RunOrder& order, const TaskDescriptors& descriptors,
                               std::vector<std::string> loader) {
  // Python follows a task into a folder that is made for it, and into no other.
  const bool has_own_folder = !order.upload.empty() || order.cwd == order.output;
  const bool folder_counts =
      loads_from_current_folder(order.environment) || (!loader.empty() && !has_own_folder);
  Kind kind{.program = fs::absolute(enter_and_find_program(order)),
            .shared = order.environment,
            .folder = folder_counts ? order.cwd : "",
            .loader = std::move(loader)};
  std::erase_if(kind.shared, [](const auto& variable) { return is_tasks_own(variable.first); });

  if (const auto entry = std::ranges::find(entries_, kind, &Entry::kind); entry != entries_.end()) {
    if (const std::optional<int> pid = entry->process.fork(order, descriptors)) {
      entry->leaves_at.reset();
      entries_.splice(entries_.begin(), entries_, entry);
      return *pid;
    }
    entries_.erase(entry);
  }
  if (entries_.size() == most_kept) {
    entries_.pop_back();
  }
  return entries_.emplace_front(std::move(kind), order, descriptors).process.first_task();
}

void WarmProcesses::dismiss_idle() {
  entries_.remove_if([](Entry& entry) {
    return !entry.process.check() || (entry.leaves_at && *entry.leaves_at <= Stopwatch::now());
  });
}

std::vector<int> WarmProcesses::pids() {
  dismiss_idle();
  std::vector<int> pids;
  for (const Entry& entry : entries_) {
    if (entry.process.pid() != 0) {
      pids.push_back(entry.process.pid());
    }
  }
  return pids;
}

int WarmProcesses::rest() {
  dismiss_idle();
  if (entries_.empty()) {
    return -1;
  }
  const Stopwatch::time_point now = Stopwatch::now();
  Millis wait = std::chrono::hours(1);
  for (Entry& entry : entries_) {
    entry.leaves_at = entry.leaves_at.value_or(now + entry.keep);
    wait = std::clamp(std::chrono::ceil<Millis>(*entry.leaves_at - now), Millis(0), wait);
  }
  return static_cast<int>(wait.count());
}

}  // namespace jobq::workers
