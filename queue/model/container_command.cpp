#include "queue/model/container_command.hpp"

#include <algorithm>
#include <utility>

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

Labels with_containers(Labels labels, bool has_containers) {
  labels.erase(containers_label);
  if (has_containers) {
    labels[containers_label] = "yes";
  }
  return labels;
}

Needs needs_with_image(Needs needs, const Program& program) {
  needs.labels = with_containers(std::move(needs.labels), !program.image.empty());
  return needs;
}

std::string_view container_option_for(const Needs& needs) {
  return needs.labels.contains(containers_label) ? " --container-command docker" : "";
}

}  // namespace jobq
