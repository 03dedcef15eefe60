#pragma once

#include <map>
#include <vector>

#include "queue/store/read/family.hpp"

namespace jobq::web {

/// Where a task stands in a drawing, counted in boxes.
struct Spot {
  int column = 0;
  /// Halves occur, where a column is centred.
  double row = 0;
};

/// Puts each task to the right of all that it depends on, and near their height. Those without any
/// dependency among `tasks` fill rows below. `tasks` are in order of id.
std::map<TaskId, Spot> lay_out(const std::vector<TaskId>& tasks,
                               const std::vector<store::Edge>& dependencies);

}  // namespace jobq::web
