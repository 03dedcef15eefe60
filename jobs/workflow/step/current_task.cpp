#include "jobs/workflow/step/current_task.hpp"

#include <iostream>

#include <jobq/task.hpp>

#include "jobs/workflow/step/step.hpp"
#include "jobs/workflow/step/values.hpp"

namespace jobq::step {

std::string variable(const std::string& name) {
  return task::detail::variable(name).value_or("");
}

fs::path protocol_path(const std::string& name) {
  fs::path path = variable(name);
  if (path.empty()) {
    throw StepError(name + " is not set; a step runs only as a task, by way of 'jq submit'");
  }
  return path;
}

Environment worker_environment() {
  Environment environment =
      unpack_environment(read_file(protocol_path("JQ_WORKER_ENVIRONMENT")).value_or(""));
  environment["JQ_MARKER"] = variable("JQ_MARKER");
  return environment;
}

void tell(const std::string& text) {
  std::cerr << "jq-workflow: " + text + "\n";
  task::note(as_text(text.substr(0, 1000)));
}

}  // namespace jobq::step
