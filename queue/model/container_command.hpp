#pragma once

#include <string_view>

#include "queue/model/task_spec.hpp"

namespace jobq {

/// Throws UsageError unless a word of `--container-command` names an engine that jobq can use.
void check_container_command(std::string_view command);

/// A task with an image needs this label, and a worker with a container command offers it. So a
/// worker that is too old to know of images takes no such task either.
inline constexpr const char* containers_label = "jq.containers";

/// With that label, or without it.
Labels with_containers(Labels labels, bool has_containers);

/// What a worker must have to run `program`.
Needs needs_with_image(Needs needs, const Program& program);

/// What to give `jq-worker` beyond its defaults, after a space; empty for a task with no image.
std::string_view container_option_for(const Needs& needs);

}  // namespace jobq
