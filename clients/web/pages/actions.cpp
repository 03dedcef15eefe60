// Logs, stacks, flame graphs, and changes to tasks.

#include "base/errors.hpp"
#include "base/terminal/text.hpp"
#include "base/units.hpp"
#include "clients/display/flame_graph.hpp"
#include "clients/display/log_text.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/pages/ranks.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/runs/probes.hpp"
#include "queue/store/tasks/control.hpp"

namespace jobq::web {
namespace {

constexpr std::size_t lines_at_once = 500;

/// `others` are what the tasks are called that changed along with it.
Data report(const Visit& visit, const store::Changes& changes, const std::string& verb,
            const std::string& done, std::string_view others) {
  const std::string task = " task " + std::to_string(visit.id);
  if (changes.changed.empty() && !changes.untouched.empty()) {
    throw UserError("cannot " + verb + task + ": " + changes.untouched.front().reason);
  }
  const std::int64_t more = std::ssize(changes.changed) - 1;
  return {{"message", done + task + (more > 0 ? " and " + counted(more, others) : "")}};
}

Data ask_for(const Visit& visit, ProbeKind kind) {
  const ProbeId probe = store::ask_probe(
      visit.store, {.task = visit.id, .rank = visit.url.small("rank").value_or(0), .kind = kind});
  return {{"location", "/probes/" + std::to_string(probe)}};
}

}  // namespace

Data cancel_task(const Visit& visit) {
  return report(visit, store::cancel_tasks(visit.store, {.ids = {visit.id}}), "cancel", "Cancelled",
                "child task");
}

Data stop_task(const Visit& visit) {
  return report(visit, store::stop_tasks(visit.store, {.ids = {visit.id}}), "stop", "Stopped",
                "child task");
}

Data requeue_task(const Visit& visit) {
  return report(visit, store::requeue_tasks(visit.store, {.ids = {visit.id}}), "requeue",
                "Requeued", "");
}

Data retry_task(const Visit& visit) {
  const store::RetryOptions options{.fresh = visit.url.text("fresh") == "1", .succeeded = true};
  return report(visit, store::retry_tasks(visit.store, {.ids = {visit.id}}, options), "retry",
                "Requeued", "dependant");
}

Data log_window(const Visit& visit) {
  const store::ViewRow task = store::read_task(visit.store, visit.id);
  const storage::Storage storage = visit.store.storage();
  if (!storage.is_present()) {
    throw UserError(display::describe_missing(storage));
  }
  const fs::path log = storage.resolve(storage::Storage::log(chosen_run(visit, task)));
  const std::optional<std::int64_t> from = visit.url.integer("from");
  const std::vector<display::LogLine> lines =
      from ? display::log_lines_from(log, *from, lines_at_once)
           : display::log_lines_before(
                 log, visit.url.integer("before").value_or(display::end_of_log), lines_at_once);
  return {{"lines", list_of(lines,
                            [](const display::LogLine& line) -> Data {
                              return {{"begin", line.begin}, {"text", line.text}};
                            })},
          {"is_full", lines.size() == lines_at_once}};
}

Data ask_for_stack(const Visit& visit) {
  return ask_for(visit, ProbeKind::stack);
}

Data ask_for_flame(const Visit& visit) {
  return ask_for(visit, ProbeKind::flame);
}

Page probe_page(const Visit& visit) {
  const store::ProbeStatus probe = store::poll_probe(visit.store, visit.id);
  const bool is_flame = probe.kind == ProbeKind::flame;
  return {.file = "probe.html",
          .section = "tasks",
          .title = is_flame ? "CPU flame graph" : "Stack trace",
          .data = {{"id", visit.id},
                   {"kind", is_flame ? "flame" : "stack"},
                   {"subject", probe.title},
                   {"task", probe.run.task},
                   {"rank", probe.run.rank},
                   {"asked_at", probe.asked_at.time_since_epoch().count()},
                   {"duration", is_flame ? format_duration(probe.duration) : ""}}};
}

Data probe_answer(const Visit& visit) {
  const store::ProbeStatus probe = store::poll_probe(visit.store, visit.id);
  const bool is_flame = probe.kind == ProbeKind::flame;
  return {
      {"is_done", probe.is_done},
      {"problem", printable_lines(probe.problem)},
      {"text", is_flame ? "" : printable_lines(probe.text)},
      {"svg",
       is_flame && !probe.text.empty() ? display::draw_flame_graph(probe.text, probe.title) : ""}};
}

}  // namespace jobq::web
