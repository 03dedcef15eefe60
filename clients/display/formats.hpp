#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/terminal/console.hpp"
#include "queue/store/read/tasks.hpp"

// Values as people read them. None of this is made printable yet.

namespace jobq::display {

Colour colour_of(TaskState state);

/// As one would type it, with the parameters filled in. A job, and parameters that the command does
/// not mention, read `train lr=0.1`.
std::string describe_program(const store::ViewRow& task);

/// Without those that a job keeps for itself, whose names start with an underscore.
JsonValue shown_params(const store::ViewRow& task);

/// Their last values, as `loss=0.3 accuracy=0.9`.
std::string describe_metrics(store::Store& store, TaskId task,
                             const std::vector<std::string>& names);

/// A JSON object as `a=1 b=two`. `rounded` cuts fractions to a few digits.
std::string describe_pairs(const JsonValue& object, bool rounded = false);

/// "3 running, 120 ready".
std::string describe_counts(const store::StateCounts& counts);

/// From the start of a task or an attempt to its end, or to now; empty before it starts.
std::string describe_run_time(const store::ViewRow& row, Instant now);

/// In the user's time zone, to the second; empty if unset.
std::string format_time(std::optional<Instant> time);

/// To six significant digits. These three are empty for an unset value.
std::string format_number(std::optional<double> number);
std::string format_percent(std::optional<double> percent);
std::string format_bytes(std::optional<double> bytes);

/// "3, 4, 10-20", cut off after a few.
std::string describe_ids(const std::vector<TaskId>& ids);

}  // namespace jobq::display
