#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "base/json_value.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/model/state.hpp"

namespace jobq::intake {

enum class ParameterType : std::uint8_t { string, integer, number, boolean, path, json };

constexpr auto enumerator_names(ParameterType) {
  return std::to_array<std::string_view>(
      {"string", "integer", "number", "boolean", "path", "json"});
}

struct JobParameter {
  std::string name;
  ParameterType type = ParameterType::string;
  std::string description;
  bool required = false;
  std::optional<JsonValue> default_value;
  /// For a path, the words that are taken as they are; for other types, all that is allowed.
  std::vector<JsonValue> choices;
  std::optional<JsonValue> minimum;
  std::optional<JsonValue> maximum;
  /// For a path that the job reads from a checkpoint unless it is given.
  std::optional<Inheritance> default_from;
  /// For a path, a file in the same folder that the job reads too.
  std::string beside;
};

/// A registered job: the content of jobs.d/NAME.json.
struct JobDescription {
  std::string name;
  fs::path file;
  std::string description;
  /// As it is written.
  std::vector<std::string> command;
  std::vector<JobParameter> params;
  /// Sets of parameters, of each of which a task may have only one.
  std::vector<std::vector<std::string>> exclusive;
  /// What a sweep takes for a goal that the result holds for a test set.
  std::map<std::string, std::string> goals;
  /// The default of `--keep`.
  std::optional<int> keep;
  /// Its program calls jobq::task::stay_warm.
  bool warm = false;

  /// Throws UsageError, with the nearest name, if there is none.
  [[nodiscard]] const JobParameter& parameter(std::string_view wanted) const;
};

/// Throws UsageError, naming the file and the fault in it.
JobDescription read_job_description(const fs::path& file);

}  // namespace jobq::intake
