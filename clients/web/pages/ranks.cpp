#include "clients/web/pages/ranks.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/cli/display/formats.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/read/recent.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::web {
namespace {

constexpr int ranks_on_a_page = 24;
constexpr int attempts_shown = 10;

std::string outcome_of(const ViewRow& run) {
  return run.has("outcome") ? run.text("outcome") : "running";
}

std::string end_of(const ViewRow& run) {
  if (run.has("signal")) {
    return "signal " + run.text("signal");
  }
  return run.has("exit_code") ? "exit " + run.text("exit_code") : "";
}

/// Over the ranks that have a value.
struct Total {
  std::optional<double> sum;
  int count = 0;

  void add(std::optional<double> value) {
    if (value) {
      sum = sum.value_or(0) + *value;
      ++count;
    }
  }
  [[nodiscard]] std::optional<double> mean() const {
    return sum ? std::optional(*sum / count) : std::nullopt;
  }
};

Data rank_row(const Visit& visit, const ViewRow& run, const Usage& usage, int chosen) {
  const std::int64_t rank = run.integer("rank");
  return {{"rank", rank},
          {"local_rank", run.text("local_rank")},
          {"is_chosen", rank == chosen},
          {"is_running", !run.has("outcome")},
          {"url", visit.url.with("rank", rank).str()},
          {"outcome", outcome_of(run)},
          {"end", end_of(run)},
          {"worker", run.text("worker")},
          {"host", brief(run.text("host"), 60)},
          {"address", brief(run.text("address"), 60)},
          {"pid", run.text("pid")},
          {"gpus", run.text("gpus")},
          {"cpu", percent_text(usage.cpu)},
          {"memory", bytes_text(usage.memory)},
          {"gpu_util", percent_text(usage.gpu_util)},
          {"gpu_memory", bytes_text(usage.gpu_memory)}};
}

/// The first that is still running, else the one that failed, else rank 0.
const ViewRow& most_telling(const std::vector<ViewRow>& runs) {
  return *std::ranges::min_element(runs, {}, [](const ViewRow& run) {
    const std::string outcome = run.text("outcome");
    return std::tuple(!outcome.empty(), outcome == "succeeded", outcome == "stopped");
  });
}

}  // namespace

RunId chosen_run(const Visit& visit, const ViewRow& task) {
  const auto latest = static_cast<int>(task.integer("attempts"));
  const RunId run{.task = visit.id,
                  .attempt = visit.url.small("attempt", 1).value_or(latest),
                  .rank = visit.url.small("rank").value_or(0)};
  if (run.attempt > latest) {
    throw UsageError("task " + task.text("id") + " has no attempt " + std::to_string(run.attempt) +
                     ": it has made " + counted(latest, "attempt"));
  }
  return run;
}

int first_rank_beside(int rank) {
  return rank - rank % ranks_on_a_page;
}

Data ranks_of(const Visit& visit, const RunId& chosen) {
  const std::vector<ViewRow> runs = read_ranks(visit.store, chosen.task, chosen.attempt);
  if (runs.empty()) {
    return {};
  }
  const auto count = static_cast<int>(runs.size());
  if (chosen.rank >= count) {
    throw UsageError("task " + std::to_string(chosen.task) + " has no rank " +
                     std::to_string(chosen.rank) + ": it has " + counted(count, "rank") +
                     ", counted from 0");
  }
  std::set<WorkerId> workers;
  std::set<std::pair<WorkerId, std::string>> gpus;
  for (const ViewRow& run : runs) {
    workers.insert(run.integer("worker"));
    for (const std::string& gpu : split_ids(run.text("gpus"))) {
      gpus.emplace(run.integer("worker"), gpu);
    }
  }

  const int first = first_rank_beside(chosen.rank);
  const int end = std::min(first + ranks_on_a_page, count);
  List rows;
  Total gpu_util;
  Total gpu_memory;
  Total cpu;
  Total memory;
  for (int rank = first; rank < end; ++rank) {
    const ViewRow& run = runs.at(rank);
    const RunId id{.task = chosen.task, .attempt = chosen.attempt, .rank = rank};
    const Usage usage =
        run.has("outcome") ? overall_usage(visit.store, id) : latest_usage(visit.store, id);
    gpu_util.add(usage.gpu_util);
    gpu_memory.add(usage.gpu_memory);
    cpu.add(usage.cpu);
    memory.add(usage.memory);
    rows.push_back(rank_row(visit, run, usage, chosen.rank));
  }
  const std::string shown = "Ranks " + std::to_string(first) + " to " + std::to_string(end - 1) +
                            " of " + std::to_string(count) +
                            ". The figures of use at the top are of these alone.";
  return {{"rows", rows},
          {"count", count},
          {"workers", workers.size()},
          {"gpus", gpus.size()},
          {"is_running", !most_telling(runs).has("outcome")},
          {"gpu_util", percent_text(gpu_util.mean())},
          {"gpu_memory", bytes_text(gpu_memory.sum)},
          {"cpu", percent_text(cpu.sum)},
          {"memory", bytes_text(memory.sum)},
          {"paging",
           {{"first", ""},
            {"previous", first > 0 ? visit.url.with("rank", first - ranks_on_a_page).str() : ""},
            {"next", end < count ? visit.url.with("rank", end).str() : ""},
            {"note", count > ranks_on_a_page ? shown : ""}}}};
}

List attempts_of(const Visit& visit, const RunId& chosen, int latest) {
  const int newest =
      std::min(latest, std::max(chosen.attempt + attempts_shown / 2, attempts_shown));
  List attempts;
  for (int attempt = newest; attempt > std::max(0, newest - attempts_shown); --attempt) {
    const std::vector<ViewRow> runs = read_ranks(visit.store, chosen.task, attempt);
    if (runs.empty()) {
      continue;
    }
    const ViewRow& run = most_telling(runs);
    const Url url = visit.url.without("rank").without("attempt");
    attempts.push_back({{"number", attempt},
                        {"is_chosen", attempt == chosen.attempt},
                        {"url", (attempt == latest ? url : url.with("attempt", attempt)).str()},
                        {"outcome", outcome_of(run)},
                        {"end", end_of(run)},
                        {"started_at", run.text("started_at")},
                        {"duration", describe_run_time(run, visit.store.clock().now())},
                        {"host", brief(run.text("host"), 60)},
                        {"error", brief(first_line(run.text("error")))}});
  }
  return attempts;
}

}  // namespace jobq::web
