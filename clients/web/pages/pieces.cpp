#include "clients/web/pages/pieces.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/display/task_summary.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::web {
namespace {

std::string brief_needs(const store::ViewRow& task) {
  if (display::is_sweep(task)) {
    return {};
  }
  const double gpus = task.number("gpus");
  const std::string each = gpus > 0 ? task.text("gpus") + (gpus > 1 ? " GPUs" : " GPU")
                                    : counted(task.integer("cpus"), "CPU");
  return task.integer("ranks") > 1 ? task.text("ranks") + " × " + each : each;
}

/// What it runs, as far as its title does not say.
std::string subtitle_of(const store::ViewRow& task) {
  if (task.has("name")) {
    return brief(display::summarise_program(task));
  }
  return task.has("job") ? brief(display::summarise_params(task)) : "";
}

}  // namespace

std::string brief(std::string_view text, std::size_t width) {
  constexpr std::size_t most_bytes_a_column = 8;
  return shortened(printable(text.substr(0, width * most_bytes_a_column)), width);
}

std::string grouped_digits(std::int64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) {
    text.insert(end - 3, ",");
  }
  return text;
}

std::string title_of(const store::ViewRow& task) {
  if (task.has("name")) {
    return brief(task.text("name"));
  }
  return brief(task.has("job") ? task.text("job") : display::describe_program(task));
}

std::string status_word(const store::ViewRow& task) {
  if (task.has("interruption")) {
    return task.text("interruption");
  }
  return task.integer("stopped") != 0 ? "stopped" : task.text("state");
}

Data task_summary(const Visit& visit, const store::ViewRow& task) {
  const TaskId id = task.integer("id");
  const bool shows_error = task.state() == TaskState::failed;
  const bool has_own_outcome = display::is_sweep(task) || task.integer("stopped") != 0;
  const bool shows_progress = task.has("progress") && !has_ended(task.state());
  return {{"id", id},
          {"url", task_url(id).str()},
          {"title", title_of(task)},
          {"program", subtitle_of(task)},
          {"state", task.text("state")},
          {"is_over", has_ended(task.state())},
          {"status", status_word(task)},
          {"progress",
           shows_progress ? display::format_number(std::floor(task.number("progress") * 100)) : ""},
          {"group", task.text("group_name")},
          {"group_url", group_url(task.text("group_name")).str()},
          {"needs", brief_needs(task)},
          {"started_at", task.text("started_at")},
          {"duration", display::describe_run_time(task, visit.store.clock().now())},
          {"error", shows_error ? brief(first_line(task.text("error"))) : ""},
          {"result", brief(has_own_outcome ? display::summarise_outcome(visit.store, task)
                                           : display::describe_pairs(task["result"], true))}};
}

Data state_shares(const store::StateCounts& counts, const Url& list) {
  // A single failure among a million must still be seen.
  const auto total = static_cast<double>(store::total_of(counts));
  const auto weight_of = [&](std::int64_t count) {
    return std::max(static_cast<double>(count), total / 100);
  };
  double weights = 0;
  for (const auto& [state, count] : counts) {
    weights += weight_of(count);
  }
  List shares;
  double start = 0;
  for (const auto& [state, count] : std::views::reverse(counts)) {
    const double width = 100 * weight_of(count) / weights;
    shares.push_back({{"state", name_of(state)},
                      {"count", grouped_digits(count)},
                      {"url", list.with("state", name_of(state)).str()},
                      {"x", display::format_number(start)},
                      {"width", display::format_number(width)}});
    start += width;
  }
  return shares;
}

bool has_unfinished(const store::StateCounts& counts) {
  return !counts.empty() && !has_ended(counts.begin()->first);
}

}  // namespace jobq::web
