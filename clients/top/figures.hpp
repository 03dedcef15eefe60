#pragma once

#include <optional>
#include <string>

#include "queue/model/ids.hpp"
#include "queue/store/read/view_row.hpp"

// What several panels say in the same way.

namespace jobq::top {

/// Its name, else its command.
std::string title_of(const ViewRow& task);

/// Rank 0 of its latest attempt.
RunId latest_run(const ViewRow& task);
int count_ranks(const ViewRow& task);

/// To the second, since a finer figure would be stale at once.
std::string format_clock(Millis duration);

/// Padded, so that columns keep their width as values change. Empty if there is no sample.
std::string format_percent(std::optional<double> percent);
std::string format_bytes(std::optional<double> bytes);

}  // namespace jobq::top
