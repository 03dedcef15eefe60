#include "clients/top/figures.hpp"

#include <algorithm>
#include <format>

#include "base/units.hpp"
#include "clients/display/formats.hpp"

namespace jobq::top {

int count_ranks(const store::ViewRow& task) {
  return std::max(task.small("ranks"), 1);
}

std::string format_clock(Millis duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max(duration, Millis(0)));
  return seconds < std::chrono::minutes(1) ? std::format("{}s", seconds.count())
                                           : format_duration(seconds);
}

std::string padded_percent(std::optional<double> percent) {
  return percent ? std::format("{:>4}", display::format_percent(percent)) : "";
}

std::string padded_bytes(std::optional<double> bytes) {
  return bytes ? std::format("{:>4}", display::format_bytes(bytes)) : "";
}

}  // namespace jobq::top
