#include "clients/cli/display/rank_table.hpp"

#include <format>

#include "base/terminal/table.hpp"
#include "clients/display/formats.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::cli {
namespace {

/// "4 ranks on 2 workers, with 4 GPUs".
std::string describe_extent(const std::vector<store::ViewRow>& runs) {
  const auto [workers, gpus] = store::extent_of(runs);
  return std::format("{} on {}, with {}", counted(std::ssize(runs), "rank"),
                     counted(workers, "worker"), gpus == 0 ? "no GPU" : counted(gpus, "GPU"));
}

}  // namespace

std::string rank_table(store::Store& store, const store::ViewRow& task, const Screen& screen) {
  RunId id = store::latest_run(task);
  const std::vector<store::ViewRow> runs = store::read_ranks(store, id.task, id.attempt);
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
  for (const store::ViewRow& run : runs) {
    id.rank = run.small("rank");
    const store::Usage usage =
        is_running ? store::latest_usage(store, id) : store::overall_usage(store, id);
    has_samples |= usage.cpu.has_value();
    table.add({{has_ranks ? run.text("rank") : ""},
               {has_ranks ? run.text("local_rank") : ""},
               {run.text("host")},
               {run.text("address")},
               {run.text("pid")},
               {run.text("gpus")},
               {display::format_percent(usage.cpu)},
               {display::format_bytes(usage.memory)},
               {display::format_percent(usage.gpu_util)},
               {display::format_bytes(usage.gpu_memory)}});
  }
  if (runs.empty() || (!has_ranks && !has_samples)) {
    return "";
  }
  return '\n' + screen.paint(Colour::bold, has_ranks ? describe_extent(runs) : "Usage") +
         (has_samples && !is_running ? " (mean load, peak memory)" : "") + '\n' + table.render();
}

}  // namespace jobq::cli
