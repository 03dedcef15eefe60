#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "clients/display/formats.hpp"
#include "clients/web/pages/charts.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/store/read/curves.hpp"
#include "queue/store/read/family.hpp"
#include "queue/store/read/listing.hpp"
#include "queue/store/read/metrics.hpp"

namespace jobq::web {
namespace {

constexpr std::size_t rounds_on_a_page = 25;
constexpr std::size_t most_clients_read = 10'000;
constexpr std::size_t most_clients_drawn = 40;

Data round_row(const Visit& visit, const store::SpawnedTasks& spawn) {
  store::Store& store = visit.store;
  const store::ViewRow client = store::read_task(store, spawn.children.front().id);
  const JsonValue* round = client["params"].find("round");
  const JsonValue* trains = client["params"].find("trains");
  const bool only_tests = trains != nullptr && trains->text == "false";
  const std::optional<double> step = round && !only_tests ? store::number_of(*round) : std::nullopt;
  const auto value_of = [&](const char* name) {
    return step
               ? display::format_number(store::value_at(store, visit.id, name, std::llround(*step)))
               : "";
  };

  store::StateCounts counts;
  List clients;
  for (const store::SpawnedTasks::Child& child : spawn.children) {
    ++counts[child.state];
    if (spawn.children.size() <= most_clients_drawn) {
      clients.push_back({{"id", child.id}, {"state", name_of(child.state)}});
    }
  }
  const Url list = list_url()
                       .with("parent", visit.id)
                       .with("sort", "id")
                       .with("from", spawn.children.front().id - 1);
  const Millis duration = spawn.finished_at.value_or(store.clock().now()) - spawn.spawned_at;
  return {{"attempt", spawn.attempt},
          {"round", step ? display::format_number(step) : "test"},
          {"clients", clients},
          {"shares", state_shares(counts, list)},
          {"asked", spawn.children.size()},
          {"averaged", value_of("clients")},
          {"accuracy", value_of("accuracy")},
          {"val_loss", value_of("val_loss")},
          {"loss", value_of("loss")},
          {"started_at", client.text("created_at")},
          {"duration", format_duration(std::max(duration, Millis(0)))}};
}

/// The server reports its metrics with the round as their step.
std::string rounds_done(store::Store& store, TaskId server) {
  const store::Curve ends =
      store::read_curve(store, {.task = server, .name = "clients", .most_points = 2});
  return ends.points.empty() ? "0" : display::format_number(ends.points.back().x);
}

}  // namespace

Page rounds_page(const Visit& visit) {
  store::Store& store = visit.store;
  const store::ViewRow task = store::read_task(store, visit.id);
  if (task.text("job") != "fedavg") {
    throw UsageError("task " + task.text("id") + " has no rounds, as its job is not fedavg");
  }
  const store::Walk walk{.from = visit.url.integer("from")};
  const store::Found found =
      store::find_tasks(store, {.parent = visit.id}, walk, most_clients_read);
  std::vector<store::SpawnedTasks> spawns = store::read_spawns(store, found.ids);
  // The last may go on beyond what was read.
  const std::size_t whole = spawns.size() - (found.next && spawns.size() > 1 ? 1 : 0);
  const bool has_more = found.next || whole > rounds_on_a_page;
  const bool is_cut = found.next && spawns.size() == 1;
  spawns.resize(std::min(whole, rounds_on_a_page));

  const JsonValue* planned = task["params"].find("rounds");
  const ChartScope scope{.tasks = {visit.id}, .may_grow = !has_ended(task.state())};
  return {
      .file = "rounds.html",
      .section = "tasks",
      .title = "Rounds of " + title_of(task),
      .data = {
          {"task", task_summary(visit, task)},
          {"planned", planned ? brief(planned->word(), 20) : ""},
          {"done", rounds_done(store, visit.id)},
          {"val_loss",
           display::format_number(store::last_value(store.database(), visit.id, "val_loss"))},
          {"accuracy",
           display::format_number(store::last_value(store.database(), visit.id, "accuracy"))},
          {"loss", display::format_number(store::last_value(store.database(), visit.id, "loss"))},
          {"metrics", metric_charts(visit, scope).data},
          {"rounds",
           list_of(spawns,
                   [&](const store::SpawnedTasks& spawn) { return round_row(visit, spawn); })},
          {"paging",
           {{"first", walk.from ? visit.url.without("from").str() : ""},
            {"previous", ""},
            {"next", has_more && !spawns.empty()
                         ? visit.url.with("from", spawns.back().children.front().id).str()
                         : ""},
            {"note", is_cut ? "This round has more clients on the next page." : ""}}}}};
}

}  // namespace jobq::web
