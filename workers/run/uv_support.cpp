#include "workers/run/uv_support.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "queue/storage/environments.hpp"

namespace jobq::workers {

void prepare_for_uv(Environment& environment, std::vector<std::string>& command,
                    const protocol::Start& start, const storage::Storage& storage) {
  const auto options = environment.extract("JQ_UV_OPTIONS");  // From the Python client.
  if (start.upload.empty()) {
    return;
  }
  environment["JQ_ENVIRONMENTS"] = storage.resolve(storage::environments_folder);
  // uv would link that environment to this task's copy, under the feet of all who use it.
  if (!start.extra_environment.contains("UV_PROJECT_ENVIRONMENT")) {
    environment.erase("UV_PROJECT_ENVIRONMENT");
  }

  const std::string python = value_of(environment, "JQ_PYTHON");
  const bool lacks_python =
      python.empty() || (python.starts_with('/') && ::access(python.c_str(), X_OK) != 0);
  if (options && lacks_python && start.program.image.empty() && !start.attachment.empty()) {
    command.front() = "python";
    const std::vector<std::string> uv_run = split("uv\nrun\n" + options.mapped(), '\n');
    command.insert(command.begin(), uv_run.begin(), uv_run.end());
  }
}

}  // namespace jobq::workers
