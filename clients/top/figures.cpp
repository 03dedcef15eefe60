#include "clients/top/figures.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "base/units.hpp"
#include "clients/cli/display/formats.hpp"

namespace jobq::top {

std::string title_of(const ViewRow& task) {
  return task.has("name") ? task.text("name") : describe_program(task);
}

RunId latest_run(const ViewRow& task) {
  return {.task = task.integer("id"), .attempt = static_cast<int>(task.integer("attempts"))};
}

int count_ranks(const ViewRow& task) {
  return std::max(static_cast<int>(task.integer("ranks")), 1);
}

std::string format_clock(Millis duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max(duration, Millis(0)));
  return seconds < std::chrono::minutes(1) ? std::format("{}s", seconds.count())
                                           : format_duration(seconds);
}

std::string format_percent(std::optional<double> percent) {
  return percent ? std::format("{:3.0f}%", *percent) : "";
}

std::string format_bytes(std::optional<double> bytes) {
  return bytes ? std::format("{:>4}", format_size(std::llround(*bytes))) : "";
}

}  // namespace jobq::top
