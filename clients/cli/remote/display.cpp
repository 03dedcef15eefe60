#include "clients/cli/remote/display.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/terminal/console.hpp"
#include "base/terminal/status_line.hpp"
#include "base/text.hpp"

namespace jobq::cli::remote {
namespace {

int width_of(Stream stream) {
  return static_cast<int>(Screen::of(stream).width.value_or(0));
}

bool has_one_stream() {
  struct stat out{};
  struct stat err{};
  return ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 &&
         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

/// The last line of a zone's file is its rule, which needs no file on the other host.
std::string time_zone(const Environment& environment) {
  const std::string named = value_of(environment, "TZ");
  const fs::path file = environment.contains("TZ")
                            ? "/usr/share/zoneinfo" / fs::path(named.substr(named.find(':') + 1))
                            : "/etc/localtime";
  std::error_code absent;
  const std::string zone = fs::is_regular_file(file, absent) ? read_file(file).value_or("") : "";
  const std::vector<std::string> lines = split(zone, '\n');
  return zone.starts_with("TZif") && lines.size() > 2 ? lines[lines.size() - 2] : named;
}

}  // namespace

Widths current_widths() {
  return {.out = width_of(Stream::out), .err = width_of(Stream::err)};
}

void describe_display(Run& run, const Environment& environment) {
  run.widths = current_widths();
  run.has_one_stream = has_one_stream();
  // A job in the background must not draw over the prompt, and only this host can tell.
  const bool is_in_background = run.widths.err > 0 && !StatusLine::is_visible();
  run.display = {{"TERM", is_in_background ? "dumb" : value_of(environment, "TERM")},
                 {"NO_COLOR", value_of(environment, "NO_COLOR")},
                 {"TZ", time_zone(environment)}};
}

}  // namespace jobq::cli::remote
