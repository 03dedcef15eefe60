#include "queue/model/container_command.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {

void check_container_command(std::string_view command) {
  const auto is_engine = [](const std::string& word) {
    const std::string name = split(word, '/').back();
    return name == "docker" || name == "podman" || name == "apptainer" || name == "singularity";
  };
  if (std::ranges::none_of(nonempty_parts(command, ' '), is_engine)) {
    throw UsageError(
        "--container-command takes docker, podman, apptainer or singularity, with any options for "
        "it, as in 'docker --shm-size 8g'; got " +
        quote(command));
  }
}

}  // namespace jobq
