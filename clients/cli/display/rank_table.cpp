#include "clients/cli/display/rank_table.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "base/terminal/table.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq {
namespace {

Cell percent(std::optional<double> value) {
  return {value ? std::format("{:.0f}%", *value) : ""};
}

Cell size(std::optional<double> bytes) {
  return {bytes ? format_size(static_cast<std::int64_t>(std::min(*bytes, 1e18))) : ""};
}

/// "4 ranks on 2 workers, with 4 GPUs".
std::string describe_extent(const std::vector<ViewRow>& runs) {
  std::set<std::int64_t> workers;
  std::set<std::pair<std::int64_t, std::string>> gpus;
  for (const ViewRow& run : runs) {
    workers.insert(run.integer("worker"));
    for (const std::string& gpu : nonempty_parts(run.text("gpus"), ',')) {
      gpus.emplace(run.integer("worker"), gpu);
    }
  }
  return std::format("{} on {}, with {}", counted(std::ssize(runs), "rank"),
                     counted(std::ssize(workers), "worker"),
                     gpus.empty() ? "no GPU" : counted(std::ssize(gpus), "GPU"));
}

}  // namespace

std::string rank_table(Store& store, const ViewRow& task, std::span<const ViewRow> attempts,
                       const Screen& screen) {
  std::vector<ViewRow> runs;
  std::ranges::copy_if(attempts, std::back_inserter(runs), [&](const ViewRow& run) {
    return run.integer("attempt") == task.integer("attempts");
  });
  const bool has_ranks = task.has("ranks");
  const bool is_running = task.state() == TaskState::running;
  Table table({{.title = "RANK", .align_right = true},
               {.title = "LOCAL", .align_right = true, .drop_order = 1},
               {.title = "HOST", .shrinks_to = 8, .drop_order = 2},
               {.title = "ADDRESS"},
               {.title = "PID", .align_right = true},
               {.title = "GPUS", .shrinks_to = 7},
               {.title = "CPU", .align_right = true},
               {.title = "MEMORY", .align_right = true},
               {.title = "GPU UTIL", .align_right = true},
               {.title = "GPU MEM", .align_right = true}},
              screen, "  ");
  bool has_samples = false;
  for (const ViewRow& run : runs) {
    const RunId id{.task = run.integer("task"),
                   .attempt = static_cast<int>(run.integer("attempt")),
                   .rank = static_cast<int>(run.integer("rank"))};
    const Usage usage = is_running ? latest_usage(store, id) : overall_usage(store, id);
    has_samples |= usage.cpu.has_value();
    table.add({{has_ranks ? run.text("rank") : ""},
               {has_ranks ? run.text("local_rank") : ""},
               {run.text("host")},
               {run.text("address")},
               {run.text("pid")},
               {run.text("gpus")},
               percent(usage.cpu),
               size(usage.memory),
               percent(usage.gpu_util),
               size(usage.gpu_memory)});
  }
  if (runs.empty() || (!has_ranks && !has_samples)) {
    return "";
  }
  return '\n' + screen.paint(Colour::bold, has_ranks ? describe_extent(runs) : "Usage") +
         (has_samples && !is_running ? " (mean load, peak memory)" : "") + '\n' + table.render();
}

}  // namespace jobq
