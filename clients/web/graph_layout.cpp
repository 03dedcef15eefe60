#include "clients/web/graph_layout.hpp"

#include <algorithm>
#include <cstddef>

namespace jobq::web {
namespace {

constexpr int loose_in_a_row = 5;

using Spots = std::map<TaskId, Spot>;

/// By the longest chain that leads to each. No chain is longer than there are dependencies.
Spots assign_columns(const std::vector<store::Edge>& dependencies) {
  Spots spots;
  bool has_moved = true;
  for (std::size_t pass = 0; has_moved && pass <= dependencies.size(); ++pass) {
    has_moved = false;
    for (const store::Edge& dependency : dependencies) {
      const int least = spots[dependency.depends_on].column + 1;
      if (int& column = spots[dependency.task].column; column < least) {
        column = least;
        has_moved = true;
      }
    }
  }
  return spots;
}

double mean_row_before(TaskId task, const Spots& spots,
                       const std::vector<store::Edge>& dependencies) {
  double sum = 0;
  int count = 0;
  for (const store::Edge& dependency : dependencies) {
    if (dependency.task == task) {
      sum += spots.at(dependency.depends_on).row;
      ++count;
    }
  }
  return count == 0 ? 0 : sum / count;
}

}  // namespace

Spots lay_out(const std::vector<TaskId>& tasks, const std::vector<store::Edge>& dependencies) {
  Spots spots = assign_columns(dependencies);
  std::map<int, std::vector<std::pair<double, TaskId>>> columns;
  std::size_t height = 0;
  for (const auto& [task, spot] : spots) {
    columns[spot.column].emplace_back(0, task);
    height = std::max(height, columns[spot.column].size());
  }
  for (auto& [column, members] : columns) {
    for (auto& [pull, task] : members) {
      pull = mean_row_before(task, spots, dependencies);
    }
    std::ranges::sort(members);
    // In the middle of a very tall drawing, a short column would be out of sight.
    double row = static_cast<double>(std::min<std::size_t>(height - members.size(), 6)) / 2;
    for (const auto& [pull, task] : members) {
      spots[task].row = row++;
    }
  }

  int loose = 0;
  for (const TaskId task : tasks) {
    if (!spots.contains(task)) {
      const int row = static_cast<int>(height) + loose / loose_in_a_row;
      spots[task] = {.column = loose++ % loose_in_a_row, .row = static_cast<double>(row)};
    }
  }
  return spots;
}

}  // namespace jobq::web
