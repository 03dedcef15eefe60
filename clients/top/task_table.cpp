#include "clients/top/task_table.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/display/task_summary.hpp"
#include "clients/top/cpu_watch.hpp"
#include "clients/top/figures.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/metrics.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::top {
namespace {

constexpr std::size_t most_metrics = 8;

// Why a task waits can take milliseconds to find. It is kept for so many times its cost.
constexpr int waiting_detail_rest = 5000;
constexpr int running_detail_rest = 200;
constexpr std::chrono::seconds longest_detail_rest{10};

store::Usage usage_of(store::Store& store, const store::ViewRow& task) {
  std::vector<store::Usage> ranks;
  for (RunId run = store::latest_run(task); run.rank < count_ranks(task); ++run.rank) {
    ranks.push_back(store::latest_usage(store, run));
  }
  return store::total_usage(ranks);
}

std::string latest_metrics(store::Store& store, TaskId task) {
  std::vector<std::string> names = store::metric_names(store, task);

  // The column is narrow, and the loss is what one looks for first.
  std::ranges::stable_partition(names,
                                [](const std::string& name) { return name.ends_with("loss"); });
  names.resize(std::min(names.size(), most_metrics));
  return display::describe_metrics(store, task, names);
}

Span unfinished_detail(store::Store& store, const store::ViewRow& task) {
  store::Explanation why = store::explain_task(store, task.integer("id"));
  std::erase_if(why.reasons, [](const store::Reason& reason) {
    return reason.kind == "running" || reason.kind == "rank-ended";
  });
  if (display::is_sweep(task) && task.has("started_at") && !why.obstacle()) {
    return {display::summarise_outcome(store, task)};
  }
  if (why.reasons.empty()) {
    return {latest_metrics(store, task.integer("id"))};
  }
  const store::Reason reason = why.obstacle().value_or(why.reasons.front());
  return {first_line(reason.detail),
          reason.lasting || why.state == TaskState::running ? Colour::yellow : Colour::dim};
}

}  // namespace

std::vector<Column> TaskTable::columns() {
  return {{.title = "ID", .align_right = true},
          {.title = "STATE"},
          {.title = "TASK", .shrinks_to = 12},
          {.title = "GROUP", .shrinks_to = 8, .drop_order = 10},
          {.title = "RANKS", .align_right = true, .drop_order = 11},
          {.title = "PROGRESS", .shrinks_to = 11, .drop_order = 1},
          {.title = "TIME", .align_right = true, .drop_order = 8},
          {.title = "LEFT", .align_right = true, .drop_order = 3},
          {.title = "CPU", .align_right = true, .drop_order = 5},
          {.title = "MEM", .align_right = true, .drop_order = 6},
          {.title = "GPU", .align_right = true, .drop_order = 4},
          {.title = "VRAM", .align_right = true, .drop_order = 9},
          {.title = "DETAIL", .shrinks_to = 20, .drop_order = 2}};
}

std::vector<Line> TaskTable::rows(std::span<const TaskId> tasks) {
  const store::Snapshot snapshot(store_.database());
  std::erase_if(memories_,
                [&](const auto& entry) { return std::ranges::count(tasks, entry.first) == 0; });
  std::vector<Line> lines;
  lines.reserve(tasks.size());
  for (const TaskId id : tasks) {
    Line& line = lines.emplace_back(columns().size());
    line[0].text = std::to_string(id);
    line[1].text = "pruned";
  }
  for (const store::ViewRow& task : store::read_tasks(store_, tasks)) {
    const auto row = std::ranges::find(tasks, task.integer("id")) - tasks.begin();
    lines.at(static_cast<std::size_t>(row)) = row_of(task);
  }
  return lines;
}

Line TaskTable::row_of(const store::ViewRow& task) {
  const TaskState state = task.state();
  const store::Usage usage = state == TaskState::running ? usage_of(store_, task) : store::Usage();
  Span progress;
  if (task.has("progress") && !has_ended(state)) {
    const double done = task.number("progress");
    progress = {std::format("{:3}%", static_cast<int>(done * 100)), Colour::cyan, done};
  }
  const std::optional<Millis> left = time_left(task);
  const std::optional<Instant> start = task.time("started_at");
  return {
      {task.text("id")},
      {task.text("state"), display::colour_of(state)},
      {display::name_or_program(task)},
      {task.text("group_name")},
      {task.text("ranks")},
      progress,
      {start ? format_clock(task.time("finished_at").value_or(store_.clock().now()) - *start) : ""},
      {left ? format_clock(*left) : ""},
      {padded_percent(usage.cpu)},
      {padded_bytes(usage.memory)},
      {padded_percent(usage.gpu_util)},
      {padded_bytes(usage.gpu_memory)},
      detail_of(task)};
}

// A first attempt began at 0. A later one resumed at some point after a wait of some length, so its
// pace is known only from watching it.
std::optional<Millis> TaskTable::time_left(const store::ViewRow& task) {
  Memory& memory = memories_[task.integer("id")];
  const Instant now = store_.clock().now();
  const double done = task.number("progress");
  // One that has begun and waits, but for no delay, advances through its children.
  const bool is_under_way = task.state() == TaskState::running ||
                            (task.state() == TaskState::ready && display::is_sweep(task)) ||
                            (task.state() == TaskState::waiting && !task.has("not_before"));
  if (!task.has("progress") || !is_under_way) {
    memory.baseline.reset();
    return std::nullopt;
  }
  if (!memory.baseline || done < *memory.baseline) {
    const bool is_first = task.integer("attempts") == 1 || display::is_sweep(task);
    memory.baseline = is_first ? 0 : done;
    memory.baseline_at = is_first ? task.time("started_at").value_or(now) : now;
  }
  const double gained = done - *memory.baseline;
  if (gained < 1e-6) {
    return std::nullopt;
  }
  return std::chrono::round<Millis>((now - memory.baseline_at) * ((1 - done) / gained));
}

Span TaskTable::detail_of(const store::ViewRow& task) {
  if (has_ended(task.state())) {
    return {display::summarise_outcome(store_, task)};
  }
  Memory& memory = memories_[task.integer("id")];
  const Millis now = store_.clock().uptime();
  std::string standing = task.text("state") + task.text("interruption") + task.text("attempts");
  if (now >= memory.detail_expires || standing != memory.detail_is_of) {
    const CpuWatch watch;
    memory.detail = unfinished_detail(store_, task);
    memory.detail_is_of = std::move(standing);
    const int rest = task.state() == TaskState::running ? running_detail_rest : waiting_detail_rest;
    memory.detail_expires = now + std::min<Millis>(std::chrono::floor<Millis>(rest * watch.used()),
                                                   longest_detail_rest);
  }
  return memory.detail;
}

}  // namespace jobq::top
