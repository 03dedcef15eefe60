#include "queue/intake/job_command.hpp"

#include <unistd.h>

#include "base/installation.hpp"
#include "queue/intake/job_catalogue.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/placeholder_syntax.hpp"

namespace jobq::intake {

JobCommand job_command(std::string_view name, const Environment& environment) {
  const Origin origin{.cwd = "/", .environment = environment};
  JobCatalogue catalogue(origin);
  const JobDescription& job = catalogue.find(name);

  JobCommand command{.words = job.command,
                     .has_placeholder_in_program = !find_braces(job.command.front()).empty(),
                     .is_warm = job.warm};
  std::string& program = command.words.front();
  if (program.find('/') != std::string::npos) {
    program = absolute_path(program, {.cwd = job.file.parent_path(), .environment = environment});
    return command;
  }
  const fs::path prefix = value_of(environment, "JQ_JOBS_PREFIX");
  for (const fs::path& folder : {prefix / "bin", bin_folder()}) {
    if (folder.is_absolute() && ::access((folder / program).c_str(), X_OK) == 0) {
      program = folder / program;
      break;
    }
  }
  return command;
}

}  // namespace jobq::intake
