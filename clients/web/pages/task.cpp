#include <algorithm>

#include "base/processes.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/port_links.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/display/task_terms.hpp"
#include "clients/web/pages/charts.hpp"
#include "clients/web/pages/graphs.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/pages/pieces.hpp"
#include "clients/web/pages/ranks.hpp"
#include "clients/web/pages/sweep.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::web {
namespace {

constexpr int most_rows = 20;
constexpr std::size_t most_ancestors = 6;
constexpr std::size_t most_pairs = 200;
constexpr std::size_t longest_value = 4000;

List reasons_of(const Visit& visit, const store::ViewRow& task) {
  List reasons;
  if (has_ended(task.state())) {
    return reasons;
  }
  for (const store::Reason& reason : store::explain_task(visit.store, visit.id).reasons) {
    // The ranks say where it runs, and a sweep waits for its trials as a matter of course.
    const bool is_searching = display::is_sweep(task) && task.has("started_at");
    if (reason.kind != "running" && (reason.lasting || !is_searching)) {
      reasons.push_back({{"text", reason.detail}, {"is_lasting", reason.lasting}});
    }
  }
  return reasons;
}

/// From the top down.
List ancestors_of(store::Store& store, const store::ViewRow& task) {
  List ancestors;
  for (TaskId parent = task.integer("parent"); ancestors.size() < most_ancestors;) {
    const std::vector<store::ViewRow> found = store::read_tasks(store, std::vector{parent});
    if (found.empty()) {
      break;
    }
    ancestors.push_back(
        {{"url", task_url(parent).str()}, {"title", brief(title_of(found[0]), 32)}});
    parent = found[0].integer("parent");
  }
  std::ranges::reverse(ancestors);
  return ancestors;
}

List pairs_of(const JsonValue& object) {
  List pairs;
  for (const JsonValue& member : object.items) {
    if (pairs.size() == most_pairs) {
      pairs.push_back({{"key", "…"}, {"value", "'jq show' has the rest"}});
      break;
    }
    pairs.push_back({{"key", brief(member.key)}, {"value", brief(member.word(), longest_value)}});
  }
  return pairs;
}

List details_of(const store::ViewRow& task) {
  List details;
  const auto add = [&](const char* key, const std::string& value) {
    if (!value.empty()) {
      details.push_back({{"key", key}, {"value", brief(value, longest_value)}});
    }
  };
  if (display::is_sweep(task)) {
    add("Each trial", display::describe_trial(task));
    add("Its options", display::describe_pairs(display::trial_options(task)));
    add("Search", display::describe_pairs(display::search_settings(task)));
  } else {
    add(task.has("job") ? "Job" : "Command", display::describe_program(task));
    add("Image", task.text("image"));
    add("Needs", display::describe_needs(task));
    add("Policy", display::describe_policy(task));
  }
  add("Folder", task.text("cwd"));
  for (const JsonValue& data : task["data"].items) {
    add("Data", data.key + "=" + data.text);
  }
  add("Git", display::describe_commit(task, ""));
  add("Tags", display::describe_pairs(task["tags"]));
  add("Key", task.text("key"));
  add("From the checkpoint of", task.text("from_checkpoint"));
  add("Output", task.integer("files_pruned") != 0 ? "pruned" : task.text("output"));
  return details;
}

Data checkpoint_row(const store::ViewRow& checkpoint) {
  return {{"id", checkpoint.integer("id")},
          {"step", checkpoint.text("step")},
          {"attempt", checkpoint.text("attempt")},
          {"at", checkpoint.text("at")},
          {"metrics", brief(display::describe_pairs(checkpoint["metrics"], true))},
          {"path", checkpoint.text("path")}};
}

List events_of(const Visit& visit) {
  const store::EventFilter filter{.task = visit.id};
  const std::int64_t after = store::before_newest_events(visit.store, filter, most_rows);
  List events = list_of(store::read_events(visit.store, filter, after, most_rows),
                        [&](const store::ViewRow& event) -> Data {
                          return {{"id", event.integer("id")},
                                  {"at", event.text("at")},
                                  {"kind", event.text("kind")},
                                  {"detail", brief(event.text("detail"), longest_value)}};
                        });
  std::ranges::reverse(events);
  return events;
}

/// A request through a tunnel looks like one from this host, so the page gives the links for both.
Data ports_of(const Visit& visit) {
  return list_of(store::read_ports(visit.store, visit.id), [&](const store::ViewRow& port) -> Data {
    const display::PortLink near = display::link_to_port(visit.store, port, {});
    const display::PortLink far =
        display::link_to_port(visit.store, port, display::likely_logins(current_environment()));
    const auto way = [](const std::string& from, const std::string& url,
                        const std::string& tunnel) -> Data {
      return {{"from", from}, {"url", url}, {"tunnel", tunnel}};
    };
    Data ways = Data::array();
    if (!near.url.empty()) {
      ways.push_back(way("From " + host_name(), near.url, near.tunnel));
      ways.push_back(way("From another machine", far.url, far.tunnel));
    }
    if (!near.network_url.empty()) {
      ways.push_back(way("If it listens on the network", near.network_url, ""));
    }
    return {{"name", port.text("name")}, {"number", port.integer("port")}, {"ways", ways}};
  });
}

/// Its attempts only choose trials, a few milliseconds each, so they and their events are left out.
Page sweep_page(const Visit& visit, const store::ViewRow& task) {
  return {.file = "sweep.html",
          .section = "tasks",
          .title = title_of(task),
          .data = {{"task", task_summary(visit, task)},
                   {"ancestors", ancestors_of(visit.store, task)},
                   {"reasons", reasons_of(visit, task)},
                   {"has_error", has_ended(task.state()) && task.has("error")},
                   {"error", task.text("error")},
                   {"sweep", sweep_overview(visit, task)},
                   {"dependencies", dependency_graph(visit.store, visit.id)},
                   {"space", pairs_of(display::member_of(task["params"], "space"))},
                   {"details", details_of(task)}}};
}

}  // namespace

Page task_page(const Visit& visit) {
  store::Store& store = visit.store;
  const store::ViewRow task = store::read_task(store, visit.id);
  if (display::is_sweep(task)) {
    return sweep_page(visit, task);
  }
  const RunId run = chosen_run(visit, task);
  const int latest = task.small("attempts");
  const bool is_over = has_ended(task.state());
  const bool has_rounds = task.text("job") == "fedavg";
  const ChartScope scope{
      .tasks = {visit.id}, .first_rank = first_rank_beside(run.rank), .may_grow = !is_over};
  const Url log = Url{.path = "/api" + task_url(visit.id, "/log").path}
                      .with("attempt", run.attempt)
                      .with("rank", run.rank);
  return {
      .file = "task.html",
      .section = "tasks",
      .title = title_of(task),
      .data = {{"task", task_summary(visit, task)},
               {"ancestors", ancestors_of(store, task)},
               {"has_rounds", has_rounds},
               {"created_at", task.text("created_at")},
               {"finished_at", task.text("finished_at")},
               {"reasons", reasons_of(visit, task)},
               {"has_error", is_over && task.has("error")},
               {"error", task.text("error")},
               {"ports", ports_of(visit)},
               {"chosen", {{"attempt", run.attempt}, {"rank", run.rank}, {"latest", latest}}},
               {"ranks", ranks_of(visit, run)},
               {"log_source", log.str()},
               {"metrics", metric_charts(visit, scope).data},
               {"samples", sample_charts(visit, scope)},
               {"dependencies", dependency_graph(store, visit.id)},
               {"children", has_rounds ? Data()
                                       : children_graph(store, visit.id,
                                                        store::count_children(store, visit.id))},
               {"attempts", attempts_of(visit, run, latest)},
               {"checkpoints",
                list_of(store::recent_checkpoints(store, visit.id, most_rows), checkpoint_row)},
               {"events", events_of(visit)},
               {"most_rows", most_rows},
               {"result", pairs_of(task["result"])},
               {"params", pairs_of(display::shown_params(task))},
               {"details", details_of(task)}}};
}

}  // namespace jobq::web
