#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "queue/model/task_spec.hpp"

// What the entries of a task's DataSets mean. `--data` gives the first kind, and a job's `path`
// parameters give the others.
//
//   NAME               -> a source, which must be there
//   PARAMETER=WRITTEN  -> the source that stands in for the value WRITTEN, if it is there
//   PARAMETER=         -> an Inheritance, by which the task gets entries of the second kind
//
// A source is an absolute path on the queue's host, or begins with `in_upload`.

namespace jobq {

inline constexpr std::string_view in_upload = "{jq.upload}";

/// Whose data a parameter that is not given stands for.
enum class Inheritance : std::uint8_t {
  /// The task whose checkpoint this one names.
  checkpoint,
  /// The same, or else the tasks that it follows.
  dependency
};

constexpr auto enumerator_names(Inheritance) {
  return std::to_array<std::string_view>({"checkpoint", "dependency"});
}

struct ParameterKey {
  std::string parameter;
  std::string written;

  /// Nullopt for the name of a `--data`.
  static std::optional<ParameterKey> read(std::string_view key);
  [[nodiscard]] std::string text() const { return parameter + "=" + written; }
};

inline bool is_named_data(std::string_view key) {
  return key.find('=') == std::string_view::npos;
}

bool is_data_name(std::string_view name);
std::string data_variable(std::string_view name);
/// False for the two settings of the built-in jobs that begin alike.
bool is_data_variable(std::string_view variable);

/// What `path` has after `top`: nothing, or a slash and steps that only lead down.
std::optional<std::string> path_after(std::string_view top, std::string_view path);

/// Whether `path` is one of the sources of `data`, or lies in one.
bool covers(const DataSets& data, std::string_view path);

}  // namespace jobq
