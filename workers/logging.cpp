#include "workers/logging.hpp"

#include <unistd.h>

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace jobq::workers {

void set_up_logging(const std::string& program, const Environment& environment, bool quiet) {
  const bool plain = !value_of(environment, "NO_COLOR").empty();
  spdlog::set_default_logger(spdlog::stderr_color_mt(
      program, plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  // The journal adds the time itself.
  spdlog::set_pattern(environment.contains("JOURNAL_STREAM") && ::isatty(STDERR_FILENO) == 0
                          ? "%l: %v"
                          : "%Y-%m-%d %H:%M:%S %^%l%$: %v");
  spdlog::set_level(quiet ? spdlog::level::warn : spdlog::level::info);
}

}  // namespace jobq::workers
