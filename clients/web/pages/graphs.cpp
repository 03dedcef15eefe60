#include "clients/web/pages/graphs.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "clients/display/formats.hpp"
#include "clients/web/graph_layout.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/store/read/family.hpp"
#include "queue/store/read/listing.hpp"

namespace jobq::web {
namespace {

constexpr int steps_each_way = 2;
constexpr std::size_t most_in_a_step = 8;
constexpr std::size_t most_drawn_whole = 80;
constexpr std::size_t most_of_each_kind = 10;

// In pixels. graph.html draws boxes of this size.
constexpr int box_width = 184;
constexpr int box_height = 46;
constexpr int column_width = box_width + 48;
constexpr int row_height = box_height + 12;
constexpr int margin = 4;

struct Corner {
  int x = 0;
  int y = 0;
};

Corner corner_of(const Spot& spot) {
  return {.x = margin + spot.column * column_width,
          .y = margin + static_cast<int>(spot.row * row_height)};
}

std::string path_between(Corner from, Corner to) {
  const auto point = [](int x, Corner box) {
    return ' ' + std::to_string(x) + ',' + std::to_string(box.y + box_height / 2);
  };
  const int start = from.x + box_width;
  const int middle = (start + to.x) / 2;
  return 'M' + point(start, from) + " C" + point(middle, from) + point(middle, to) +
         point(to.x, to);
}

Data draw(store::Store& store, const std::set<TaskId>& chosen, TaskId current) {
  const std::vector ids(chosen.begin(), chosen.end());
  const std::vector<store::Edge> dependencies = store::dependencies_among(store, ids);
  const std::map<TaskId, Spot> spots = lay_out(ids, dependencies);
  Corner far;
  List nodes;
  for (const store::ViewRow& task : store::read_tasks(store, ids)) {
    const TaskId id = task.integer("id");
    const Corner corner = corner_of(spots.at(id));
    far = {.x = std::max(far.x, corner.x), .y = std::max(far.y, corner.y)};
    nodes.push_back({{"id", id},
                     {"url", task_url(id).str()},
                     {"title", title_of(task)},
                     {"label", brief(title_of(task), 22)},
                     {"state", task.text("state")},
                     {"duration", display::describe_run_time(task, store.clock().now())},
                     {"is_current", id == current},
                     {"x", corner.x},
                     {"y", corner.y}});
  }
  const auto edge_of = [&](const store::Edge& dependency) -> Data {
    return {{"from", dependency.depends_on},
            {"to", dependency.task},
            {"kind", name_of(dependency.kind)},
            {"path", path_between(corner_of(spots.at(dependency.depends_on)),
                                  corner_of(spots.at(dependency.task)))}};
  };
  return {{"width", far.x + box_width + margin},
          {"height", far.y + box_height + margin},
          {"nodes", nodes},
          {"edges", list_of(dependencies, edge_of)}};
}

/// `relation` is the member of the filter that leads from a task to the next ones.
void follow(store::Store& store, TaskId task, std::optional<TaskId> store::TaskFilter::* relation,
            std::set<TaskId>& chosen) {
  std::vector<TaskId> reached{task};
  for (int step = 0; step < steps_each_way; ++step) {
    std::vector<TaskId> next;
    for (auto from = reached.begin(); from != reached.end() && next.size() < most_in_a_step;
         ++from) {
      store::TaskFilter filter;
      filter.*relation = *from;
      for (const TaskId id :
           store::find_tasks(store, filter, {.newest_first = false}, most_in_a_step - next.size())
               .ids) {
        if (chosen.insert(id).second) {
          next.push_back(id);
        }
      }
    }
    reached = std::move(next);
  }
}

}  // namespace

Data dependency_graph(store::Store& store, TaskId task) {
  std::set<TaskId> chosen{task};
  follow(store, task, &store::TaskFilter::before, chosen);
  follow(store, task, &store::TaskFilter::after, chosen);
  if (chosen.size() == 1) {
    return {};
  }
  Data graph = draw(store, chosen, task);
  graph["dependencies"] = grouped_digits(store::count_dependencies(store, task));
  graph["dependants"] = grouped_digits(store::count_dependants(store, task));
  return graph;
}

Data children_graph(store::Store& store, TaskId parent, const store::StateCounts& counts) {
  if (counts.empty()) {
    return {};
  }
  std::set<TaskId> chosen;
  const auto choose = [&](std::optional<TaskState> state, bool newest_first, std::size_t limit) {
    const store::Found found = store::find_tasks(store, {.state = state, .parent = parent},
                                                 {.newest_first = newest_first}, limit);
    chosen.insert(found.ids.begin(), found.ids.end());
  };
  const std::int64_t total = store::total_of(counts);
  if (std::cmp_less_equal(total, most_drawn_whole)) {
    choose(std::nullopt, true, most_drawn_whole);
  } else {
    // What comes before and after a wide fan-out is at its ends.
    choose(std::nullopt, false, most_of_each_kind);
    choose(std::nullopt, true, most_of_each_kind);
    for (const TaskState state : {TaskState::running, TaskState::failed}) {
      if (counts.contains(state)) {
        choose(state, true, most_of_each_kind);
      }
    }
  }
  Data graph = draw(store, chosen, parent);
  graph["total"] = grouped_digits(total);
  graph["is_whole"] = std::ssize(chosen) >= total;
  graph["shares"] = state_shares(counts, list_url().with("parent", parent));
  return graph;
}

}  // namespace jobq::web
