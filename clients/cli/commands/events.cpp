#include <format>

#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/store/read/history.hpp"

namespace jobq::cli {
namespace {

constexpr int default_event_limit = 40;
constexpr int events_per_page = 1000;

/// Each page is read whole before any of it is printed.
void for_each_page(store::Store& store, const store::EventFilter& filter, std::int64_t after,
                   const std::function<void(const std::vector<store::ViewRow>&)>& use) {
  while (true) {
    const std::vector<store::ViewRow> page =
        store::read_events(store, filter, after, events_per_page);
    use(page);
    if (page.size() < events_per_page) {
      return;
    }
    after = page.back().integer("id");
  }
}

void print_as_table(store::Store& store, const store::EventFilter& filter, std::int64_t after) {
  Table table({{.title = "AT", .drop_order = 2},
               {.title = "TASK", .align_right = true},
               {.title = "WORKER", .align_right = true, .drop_order = 1},
               {.title = "KIND"},
               {.title = "DETAIL", .shrinks_to = 24}},
              Screen::of(Stream::out));
  std::size_t count = 0;
  for_each_page(store, filter, after, [&](const std::vector<store::ViewRow>& page) {
    for (const store::ViewRow& event : page) {
      table.add({{display::format_time(event.time("at"))},
                 {event.text("task")},
                 {event.text("worker")},
                 {event.text("kind")},
                 {event.text("detail")}});
    }
    count += page.size();
    print(count < events_per_page ? table.render() : table.render_page());
  });
  if (count == 0) {
    note("no events");
  }
}

void print_as_json(store::Store& store, const store::EventFilter& filter, std::int64_t after) {
  JsonArrayPrinter array;
  for_each_page(store, filter, after, [&](const std::vector<store::ViewRow>& page) {
    for (const store::ViewRow& event : page) {
      array.add(event.json);
    }
  });
  array.finish();
}

int events(const Arguments& arguments, Context& context) {
  arguments.refuse_together("all", "limit");
  store::EventFilter filter{.worker = arguments.integer("worker", 1),
                            .kind = arguments.text("kind")};
  std::optional<int> limit = arguments.integer("limit", 1);
  if (!limit && !arguments.has("all") && !arguments.has("json")) {
    limit = default_event_limit;
  }
  if (!arguments.operands.empty()) {
    filter.task = read_task_id(arguments.operands[0]);
    store::read_task(context.store(), *filter.task);
  }
  store::Store& store = context.store();
  const std::int64_t after = limit ? store::before_newest_events(store, filter, *limit) : 0;
  if (arguments.has("json")) {
    print_as_json(store, filter, after);
  } else {
    print_as_table(store, filter, after);
  }
  if (after > 0) {
    note(std::format("showing the newest {}; --all shows the earlier ones too", *limit));
  }
  return 0;
}

}  // namespace

Command events_command() {
  return {
      .syntax = {.name = "events",
                 .summary = "list why tasks were requeued or skipped, and workers paused or lost",
                 .operands = {.usage = "[ID]", .most = 1},
                 .options = {{"worker", "WORKER", "only those of the worker with this id"},
                             {"kind", "KIND", "only those of this kind, such as requeued"},
                             {"limit", "N", "the newest N (default: 40; all with --json)", 'n'},
                             {"all", "", "all of them"},
                             json_option()},
                 .examples = {{"jq events 7", "Why task 7 ran three times"},
                              {"jq events --kind worker-lost", "Which machines failed"}}},
      .run = events};
}

}  // namespace jobq::cli
