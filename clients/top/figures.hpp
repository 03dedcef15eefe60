#pragma once

#include <optional>
#include <string>

#include "queue/store/read/view_row.hpp"

// What several panels say in the same way.

namespace jobq::top {

int count_ranks(const store::ViewRow& task);

/// To the second, since a finer figure would be stale at once.
std::string format_clock(Millis duration);

/// Padded, so that columns keep their width as values change. Empty if there is no sample.
std::string padded_percent(std::optional<double> percent);
std::string padded_bytes(std::optional<double> bytes);

}  // namespace jobq::top
