#include "clients/web/pages/ranks.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::web {
namespace {

constexpr int ranks_on_a_page = 24;
constexpr int attempts_shown = 10;

std::string outcome_of(const store::ViewRow& run) {
  return run.has("outcome") ? run.text("outcome") : "running";
}

std::string end_of(const store::ViewRow& run) {
  if (run.has("signal")) {
    return "signal " + run.text("signal");
  }
  return run.has("exit_code") ? "exit " + run.text("exit_code") : "";
}

Data rank_row(const Visit& visit, const store::ViewRow& run, const store::Usage& usage,
              int chosen) {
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
          {"cpu", display::format_percent(usage.cpu)},
          {"memory", display::format_bytes(usage.memory)},
          {"gpu_util", display::format_percent(usage.gpu_util)},
          {"gpu_memory", display::format_bytes(usage.gpu_memory)}};
}

/// The first that is still running, else the one that failed, else rank 0.
const store::ViewRow& most_telling(const std::vector<store::ViewRow>& runs) {
  return *std::ranges::min_element(runs, {}, [](const store::ViewRow& run) {
    const std::string outcome = run.text("outcome");
    return std::tuple(!outcome.empty(), outcome == "succeeded", outcome == "stopped");
  });
}

}  // namespace

RunId chosen_run(const Visit& visit, const store::ViewRow& task) {
  return store::choose_run(visit.store, task, visit.url.small("attempt", 1),
                           visit.url.small("rank").value_or(0));
}

int first_rank_beside(int rank) {
  return rank - rank % ranks_on_a_page;
}

Data ranks_of(const Visit& visit, const RunId& chosen) {
  const std::vector<store::ViewRow> runs =
      store::read_ranks(visit.store, chosen.task, chosen.attempt);
  if (runs.empty()) {
    return {};
  }
  const auto count = static_cast<int>(runs.size());
  const int first = first_rank_beside(chosen.rank);
  const int end = std::min(first + ranks_on_a_page, count);
  List rows;
  std::vector<store::Usage> usages;
  for (int rank = first; rank < end; ++rank) {
    const store::ViewRow& run = runs.at(rank);
    const RunId id{.task = chosen.task, .attempt = chosen.attempt, .rank = rank};
    usages.push_back(run.has("outcome") ? store::overall_usage(visit.store, id)
                                        : store::latest_usage(visit.store, id));
    rows.push_back(rank_row(visit, run, usages.back(), chosen.rank));
  }
  const store::Usage total = store::total_usage(usages);
  const store::Extent extent = store::extent_of(runs);
  const std::string shown = "Ranks " + std::to_string(first) + " to " + std::to_string(end - 1) +
                            " of " + std::to_string(count) +
                            ". The figures of use at the top are of these alone.";
  return {{"rows", rows},
          {"count", count},
          {"workers", extent.workers},
          {"gpus", extent.gpus},
          {"is_running", !most_telling(runs).has("outcome")},
          {"gpu_util", display::format_percent(total.gpu_util)},
          {"gpu_memory", display::format_bytes(total.gpu_memory)},
          {"cpu", display::format_percent(total.cpu)},
          {"memory", display::format_bytes(total.memory)},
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
    const std::vector<store::ViewRow> runs = store::read_ranks(visit.store, chosen.task, attempt);
    if (runs.empty()) {
      continue;
    }
    const store::ViewRow& run = most_telling(runs);
    const Url url = visit.url.without("rank").without("attempt");
    attempts.push_back({{"number", attempt},
                        {"is_chosen", attempt == chosen.attempt},
                        {"url", (attempt == latest ? url : url.with("attempt", attempt)).str()},
                        {"outcome", outcome_of(run)},
                        {"end", end_of(run)},
                        {"started_at", run.text("started_at")},
                        {"duration", display::describe_run_time(run, visit.store.clock().now())},
                        {"host", brief(run.text("host"), 60)},
                        {"error", brief(first_line(run.text("error")))}});
  }
  return attempts;
}

}  // namespace jobq::web
