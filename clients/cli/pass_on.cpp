#include "clients/cli/pass_on.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "base/argv.hpp"
#include "base/environment.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace jobq::cli {
namespace {

// The next jq may be another jobq, or a wrapper that calls one. This variable lists the programs
// that a call has been through, so that none gets it twice.
constexpr const char* trail_variable = "JQ_PASSED_THROUGH";

/// False for the JSON processor, which can print its environment and so should get it unchanged.
bool may_call_back(const fs::path& program) {
  if (!program.filename().string().starts_with("jq") || ::access(program.c_str(), R_OK) != 0) {
    return true;
  }
  const std::string bytes = read_file(program).value_or("");
  return !bytes.starts_with("\177ELF") || bytes.find(trail_variable) != std::string::npos;
}

}  // namespace

std::vector<fs::path> jq_programs_on_path(const Environment& environment) {
  const std::string path =
      environment.contains("PATH") ? value_of(environment, "PATH") : "/usr/bin:/bin";
  std::vector<fs::path> found;
  for (const std::string& folder : split(path, ':')) {
    const fs::path program = fs::path(folder.empty() ? "." : folder) / "jq";
    std::error_code absent;
    if (fs::is_regular_file(program, absent) && ::access(program.c_str(), X_OK) == 0) {
      found.push_back(program);
    }
  }
  return found;
}

void pass_on_to_next_jq(std::span<const std::string> words) {
  const Environment environment = current_environment();
  std::vector<std::string> trail = split(value_of(environment, trail_variable), '\n');
  trail.push_back(fs::read_symlink("/proc/self/exe"));

  for (const fs::path& next : jq_programs_on_path(environment)) {
    if (std::ranges::count(trail, fs::canonical(next).string()) > 0) {
      continue;
    }
    trail.push_back(fs::canonical(next));
    if (may_call_back(trail.back())) {
      ::setenv(trail_variable, join(trail, "\n").c_str(), 1);
    } else {
      ::unsetenv(trail_variable);
    }
    std::vector<std::string> command{"jq"};
    command.insert(command.end(), words.begin(), words.end());
    const std::vector<char*> argv = argv_of(command);
    // Unlike execv, this runs a script without a #! line, as a shell would.
    ::execvp(next.c_str(), argv.data());
    throw_errno("run", next);
  }
}

}  // namespace jobq::cli
