#pragma once

#include "workers/uv/real_uv.hpp"

namespace jobq::workers {

/// A `uv run` in a task's copy, taken apart.
struct RunRequest {
  fs::path copy;
  /// Where uv begins to look for the project and its settings.
  fs::path folder;
  /// A script that lists its own dependencies (PEP 723), and that list. Empty for a project.
  fs::path script;
  std::string metadata;
  /// The options that decide what is installed.
  Words choices;
  /// Those that every call of uv needs, and that leave the result as it is.
  Words settings;
  /// The options that only `uv run` takes, and then the command.
  Words command;

  /// `folder`, and those above it within the copy.
  [[nodiscard]] std::vector<fs::path> folders() const;
};

/// Nullopt for all that uv is to do in its usual way: other commands, options that are not known
/// here or that change an environment, and a task that has made or named an environment itself.
std::optional<RunRequest> read_run_request(const Words& words, const Environment& environment,
                                           const fs::path& copy);

}  // namespace jobq::workers
