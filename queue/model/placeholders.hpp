#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "queue/model/input.hpp"
#include "queue/model/placeholder_syntax.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq {

/// What `{jq.…}` stands for in one attempt. Paths are absolute.
struct RunValues {
  std::string output;
  /// Empty if there is none.
  std::string checkpoint;
  std::span<const Input> inputs;
  /// The task's copy of its upload; empty if it has none.
  std::string upload;
  /// Empty for the `python3` on the task's PATH.
  std::string python;
  /// Where each `--data` is on this host.
  DataSets data;
};

struct ExpandedProgram {
  std::vector<std::string> command;
  /// A JSON object, for JQ_PARAMS.
  std::string params;
  /// Variables through which a shell script receives values, so that no value is ever parsed.
  Environment variables;
};

/// Replaces placeholders in the parameters, then in the command. Throws UserError, naming the
/// placeholder, if an input, its checkpoint or a key of its result is missing.
ExpandedProgram expand_placeholders(const Program& program, const RunValues& values);

/// Each NAME that `{jq.input.NAME.…}` uses in `program`, or only those used for `field`.
std::vector<std::string> input_names_used(const Program& program,
                                          std::optional<RunPlaceholder::Field> field = {});

/// The one input with this name, else this id, else this job. Throws UsageError if there is none,
/// or more than one.
const Input& find_input(std::span<const Input> inputs, std::string_view name);

}  // namespace jobq
