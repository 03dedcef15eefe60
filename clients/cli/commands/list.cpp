#include <format>

#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/terminal/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/display/task_summary.hpp"

namespace jobq::cli {
namespace {

constexpr int default_limit = 40;
constexpr std::size_t tasks_per_page = 1000;

std::string detail_of(store::Store& store, const store::ViewRow& task) {
  if (task.integer("cancelling") != 0) {
    return task.integer("stopped") != 0 ? "being stopped" : "being cancelled";
  }
  if (task.has("interruption")) {
    return task.text("interruption") == "holding" ? "being held" : "being requeued";
  }
  if (task.state() == TaskState::running && task.has("progress") && !display::is_sweep(task)) {
    return std::format("{}%", static_cast<int>(task.number("progress") * 100));
  }
  return display::summarise_outcome(store, task);
}

std::vector<Cell> cells_of(store::Store& store, const store::ViewRow& task) {
  // One huge cell would pad every row of a file.
  const auto bounded = [](const std::string& text) { return shortened(printable(text), 200); };
  return {{task.text("id")},
          {task.text("state"), display::colour_of(task.state())},
          {task.text("name")},
          {task.text("group_name")},
          {display::describe_run_time(task, store.clock().now())},
          {task.text("ranks")},
          {bounded(display::summarise_program(task))},
          {bounded(detail_of(store, task))}};
}

/// Each page is read whole before any of it is printed.
void for_each_page(store::Store& store, std::span<const TaskId> ids,
                   const std::function<void(const std::vector<store::ViewRow>&)>& use) {
  for (std::size_t start = 0; start < ids.size(); start += tasks_per_page) {
    use(store::read_tasks(store, ids.subspan(start, std::min(tasks_per_page, ids.size() - start))));
  }
}

void print_as_table(store::Store& store, const std::vector<TaskId>& ids) {
  Table table({{.title = "ID", .align_right = true},
               {.title = "STATE"},
               {.title = "NAME", .shrinks_to = 8, .drop_order = 1},
               {.title = "GROUP", .shrinks_to = 8, .drop_order = 4},
               {.title = "TIME", .align_right = true, .drop_order = 2},
               {.title = "RANKS", .align_right = true, .drop_order = 5},
               {.title = "COMMAND", .shrinks_to = 18},
               {.title = "DETAIL", .shrinks_to = 14, .drop_order = 3}},
              Screen::of(Stream::out));
  for_each_page(store, ids, [&](const std::vector<store::ViewRow>& page) {
    for (const store::ViewRow& task : page) {
      table.add(cells_of(store, task));
    }
    print(ids.size() > tasks_per_page ? table.render_page() : table.render());
  });
}

void print_as_json(store::Store& store, const std::vector<TaskId>& ids) {
  JsonArrayPrinter array;
  for_each_page(store, ids, [&](const std::vector<store::ViewRow>& page) {
    for (const store::ViewRow& task : page) {
      array.add(task.json);
    }
  });
  array.finish();
}

int list(const Arguments& arguments, Context& context) {
  arguments.refuse_together("json", "ids");
  const Selection selection = read_selection(arguments, context);
  const bool for_people = !arguments.has("json") && !arguments.has("ids");
  std::optional<int> limit = arguments.integer("limit", 1);
  if (!limit && for_people && !arguments.has("all") && selection.ids.empty()) {
    limit = default_limit;
  }
  store::Store& store = context.store();
  const std::vector<TaskId> ids =
      limit ? store::sample_tasks(store, selection, *limit) : store::read_ids(store, selection);

  if (arguments.has("ids")) {
    print_ids(ids);
  } else if (arguments.has("json")) {
    print_as_json(store, ids);
  } else if (ids.empty()) {
    note(store::count_tasks(store, {}).empty() ? "the queue is empty; add a task with 'jq enqueue'"
                                               : "no task matches");
  } else {
    print_as_table(store, ids);
  }
  if (std::ssize(ids) == limit) {
    if (const store::StateCounts counts = store::count_tasks(store, selection);
        store::total_of(counts) > *limit) {
      note(std::format("showing {} of {} tasks ({}); {} shows every one", *limit,
                       store::total_of(counts), display::describe_counts(counts),
                       arguments.has("limit") ? "--all without --limit" : "--all"));
    }
  }
  return 0;
}

}  // namespace

Command list_command() {
  return {
      .syntax = {.name = "list",
                 .summary = "list tasks",
                 .details = "The table stops at 40 tasks and says what it left out. It shows the "
                            "running ones, the oldest unfinished and the newest ended. Tasks named "
                            "by id, --all, --json and --ids are cut only by --limit. A job's "
                            "parameters are left out where they have their defaults.",
                 .operands = selection_operands(),
                 .options =
                     selection_options() + Options{{"limit", "N", "show at most so many", 'n'},
                                                   {"ids", "", "print only the ids, one a line"},
                                                   json_option()},
                 .examples = {{"jq list --group sweep --state failed",
                               "What went wrong in a sweep"},
                              {"jq list --json | jq '.[].result'", "Every result"}}},
      .run = list};
}

}  // namespace jobq::cli
