#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/workflow/file/yaml.hpp"

namespace jobq::workflow {

using Texts = std::map<std::string, std::string>;

/// Where an artifact is: at `path` in a task's output, written out in the file, or on a server.
struct Source {
  std::int64_t task = 0;
  std::string path;
  std::optional<std::string> raw;
  /// See step::InputArtifact.
  std::string remote;

  [[nodiscard]] bool is_in_task() const { return !raw && remote.empty(); }
};

/// Variables by their whole names, such as `inputs.parameters.lr`.
struct Scope {
  /// Looked in for what this one lacks. It must outlive this one.
  const Scope* outer = nullptr;
  Texts values;
  std::map<std::string, Source> artifacts;

  /// These throw Unresolved.
  [[nodiscard]] const std::string& value(const std::string& name) const;
  [[nodiscard]] const Source& artifact(const std::string& name) const;

  /// Replaces each `{{variable}}` and `{{= expression}}`. What it puts in is not searched again.
  /// Throws Error.
  [[nodiscard]] std::string fill(std::string_view text) const;
  /// The same. A list or a map becomes JSON, and null is empty.
  [[nodiscard]] std::string fill(const Node& node) const;
};

/// A `{{ }}` of ours. Others, such as Jinja's in a script, are plain text.
struct Tag {
  std::size_t start = 0;
  std::size_t end = 0;
  bool is_expression = false;
  /// Without the braces and the `=`.
  std::string_view content;

  /// Throws Error for a bad expression.
  [[nodiscard]] std::vector<std::string> variables() const;
};

std::vector<Tag> tags_in(std::string_view text);

/// With `word` in the place of each tag, for a check of the syntax around them.
std::string with_tags_as(std::string text, std::string_view word);

}  // namespace jobq::workflow
