#include <algorithm>
#include <format>

#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/store/read/history.hpp"

namespace jobq::cli {
namespace {

constexpr int default_event_limit = 40;
constexpr int events_per_page = 1000;

using EventPage = std::vector<store::ViewRow>;
using EventPrinter = std::function<void(const EventPage&)>;

/// Each page is read whole before any of it is printed. Returns the `after` for later events.
std::int64_t for_each_page(store::Store& store, const store::EventFilter& filter,
                           std::int64_t after, const EventPrinter& use) {
  // So that a follower does not go through those that the filter leaves out again and again.
  const std::int64_t newest = store::before_newest_events(store, {}, 0);
  while (true) {
    const EventPage page = store::read_events(store, filter, after, events_per_page);
    use(page);
    after = page.empty() ? after : page.back().integer("id");
    if (page.size() < events_per_page) {
      return std::max(after, newest);
    }
  }
}

Table event_table(const std::string& kind_title) {
  return Table({{.title = "AT", .drop_order = 2},
                {.title = "TASK", .align_right = true},
                {.title = "WORKER", .align_right = true, .drop_order = 1},
                {.title = kind_title},
                {.title = "DETAIL", .shrinks_to = 24}},
               Screen::of(Stream::out));
}

void add_event_rows(Table& table, const EventPage& page) {
  for (const store::ViewRow& event : page) {
    table.add({{display::format_time(event.time("at"))},
               {event.text("task")},
               {event.text("worker")},
               {event.text("kind")},
               {event.text("detail")}});
  }
}

void print_as_table(store::Store& store, const store::EventFilter& filter, std::int64_t after) {
  Table table = event_table("KIND");
  std::size_t count = 0;
  for_each_page(store, filter, after, [&](const EventPage& page) {
    add_event_rows(table, page);
    count += page.size();
    print(count < events_per_page ? table.render() : table.render_page());
  });
  if (count == 0) {
    note("no events");
  }
}

void print_as_json(store::Store& store, const store::EventFilter& filter, std::int64_t after) {
  JsonArrayPrinter array;
  for_each_page(store, filter, after, [&](const EventPage& page) {
    for (const store::ViewRow& event : page) {
      array.add(event.json);
    }
  });
  array.finish();
}

[[noreturn]] void follow_events(store::Store& store, const store::EventFilter& filter,
                                std::int64_t after, bool as_json) {
  // With room for most of the kinds to come, so that the details stay in line.
  Table table = event_table(std::format("{:13}", "KIND"));
  const auto print_page = [&](const EventPage& page) {
    if (as_json) {
      std::ranges::for_each(page, print_json, &store::ViewRow::json);
    } else {
      add_event_rows(table, page);
      print(table.render_page());
    }
  };
  // Only the events of a task's start or end ring it.
  for (TaskBell bell(store);; bell.wait(Millis(200))) {
    after = for_each_page(store, filter, after, print_page);
    require_open_output();
  }
}

int events(const Arguments& arguments, Context& context) {
  arguments.refuse_together("all", "limit");
  store::EventFilter filter{.worker = arguments.integer("worker", 1),
                            .kind = arguments.text("kind")};
  std::optional<int> limit = arguments.integer("limit", arguments.has("follow") ? 0 : 1);
  if (!limit && !arguments.has("all") && !arguments.has("json")) {
    limit = default_event_limit;
  }
  if (!arguments.operands.empty()) {
    filter.task = read_task_id(arguments.operands[0]);
    store::read_task(context.store(), *filter.task);
  }
  store::Store& store = context.store();
  const std::int64_t after = limit ? store::before_newest_events(store, filter, *limit) : 0;
  if (arguments.has("follow")) {
    follow_events(store, filter, after, arguments.has("json"));
  }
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
  return {.syntax =
              {.name = "events",
               .summary = "list how tasks ended or were requeued, and workers paused or lost",
               .details =
                   "A task's events go when it is pruned, even if --follow has yet to print them.",
               .operands = {.usage = "[ID]", .most = 1},
               .options = {{"worker", "WORKER", "only those of the worker with this id"},
                           {"kind", "KIND", "only those of this kind, such as requeued"},
                           {"limit", "N", "the newest N (default: 40; all with --json)", 'n'},
                           {"all", "", "all of them"},
                           {"follow", "",
                            "then print new ones until Ctrl-C; with --json, an object on each line",
                            'f'},
                           json_option()},
               .examples = {{"jq events 7", "Why task 7 ran three times"},
                            {"jq events --kind worker-lost", "Which machines failed"},
                            {"jq events -f -n 0 --kind failed", "Failures from now on"}}},
          .run = events};
}

}  // namespace jobq::cli
