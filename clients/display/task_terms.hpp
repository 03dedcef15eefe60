#pragma once

#include <string>

#include "queue/store/read/view_row.hpp"

namespace jobq::display {

/// "4 ranks, each with 1 CPU, 1 GPU".
std::string describe_needs(const store::ViewRow& task);

/// "priority 0, retries 2, backoff 10s, grace 30s".
std::string describe_policy(const store::ViewRow& task);

/// `prefix` is that of the columns: none for a task, and "run_" for an attempt.
std::string describe_commit(const store::ViewRow& row, const std::string& prefix);

}  // namespace jobq::display
