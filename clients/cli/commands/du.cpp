#include <algorithm>
#include <map>
#include <numeric>

#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/units.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/store/read/stored_files.hpp"

namespace jobq::cli {
namespace {

constexpr auto file_kinds = enumerator_names(store::FileKind{});

/// The files of a group, or of one task.
struct FileSum {
  std::optional<TaskId> task;
  std::string group;
  std::int64_t tasks = 0;
  decltype(store::TaskFiles::bytes) bytes{};

  void add(const store::TaskFiles& files) {
    ++tasks;
    std::ranges::transform(bytes, files.bytes, bytes.begin(), std::plus());
  }
  [[nodiscard]] std::int64_t total() const { return std::reduce(bytes.begin(), bytes.end()); }
};

struct DiskReport {
  /// The largest first.
  std::vector<FileSum> rows;
  FileSum of_tasks;
  decltype(store::QueueFiles::rest) rest;
  std::int64_t total = 0;
};

DiskReport add_up(const store::QueueFiles& files, bool by_task) {
  DiskReport report{.rest = files.rest};
  std::map<std::string, std::size_t> row_of_group;
  for (const store::TaskFiles& task : files.tasks) {
    const std::size_t next = report.rows.size();
    const std::size_t row =
        by_task ? next : row_of_group.try_emplace(task.group, next).first->second;
    if (row == next) {
      report.rows.push_back(
          {.task = by_task ? std::optional(task.task) : std::nullopt, .group = task.group});
    }
    report.rows[row].add(task);
    report.of_tasks.add(task);
  }
  std::ranges::stable_sort(report.rows, std::greater(), &FileSum::total);
  report.total = report.of_tasks.total();
  for (const auto& [kind, bytes] : report.rest) {
    report.total += bytes;
  }
  return report;
}

JsonValue disk_report_json(const DiskReport& report, bool by_task) {
  JsonValue rows = JsonValue::array();
  for (const FileSum& sum : report.rows) {
    JsonValue& row = rows.items.emplace_back(
        json_object({{by_task ? "id" : "tasks", json_integer(sum.task.value_or(sum.tasks))},
                     {"group", sum.group.empty() ? JsonValue() : JsonValue::string(sum.group)}}));
    for (std::size_t kind = 0; kind < file_kinds.size(); ++kind) {
      row.set(std::string(file_kinds.at(kind)), json_integer(sum.bytes.at(kind)));
    }
    row.set("total", json_integer(sum.total()));
  }
  JsonValue json = json_object({{by_task ? "tasks" : "groups", rows}});
  for (const auto& [kind, bytes] : report.rest) {
    json.set(kind, json_integer(bytes));
  }
  json.set("total", json_integer(report.total));
  return json;
}

std::string disk_report_table(const DiskReport& report, bool by_task) {
  std::vector<Column> columns{{.title = "GROUP", .shrinks_to = 12},
                              {.title = by_task ? "ID" : "TASKS", .align_right = true}};
  for (const char* title : {"CHECKPOINTS", "OUTPUTS", "LOGS", "UPLOADS", "COPIES"}) {
    columns.push_back({.title = title, .align_right = true, .drop_order = 1});
  }
  columns.push_back({.title = "TOTAL", .align_right = true});
  Table table(std::move(columns), Screen::of(Stream::out));
  const auto add = [&](const std::string& label, const FileSum& sum, std::int64_t total) {
    const std::int64_t number = by_task ? sum.task.value_or(0) : sum.tasks;
    std::vector<Cell> cells{{label}, {number > 0 ? std::to_string(number) : ""}};
    for (const std::int64_t bytes : sum.bytes) {
      cells.push_back({bytes > 0 ? format_size(bytes) : ""});
    }
    cells.push_back({format_size(total)});
    table.add(std::move(cells));
  };
  for (const FileSum& sum : report.rows) {
    add(sum.group.empty() ? "(no group)" : sum.group, sum, sum.total());
  }
  for (const auto& [kind, bytes] : report.rest) {
    if (bytes > 0) {
      add("(" + std::string(kind) + ")", {}, bytes);
    }
  }
  add("(all)", report.of_tasks, report.total);
  return table.render();
}

int du(const Arguments& arguments, Context& context) {
  const Selection selection = read_selection(arguments, context);
  const bool by_task = arguments.has("tasks");
  const DiskReport report = add_up(store::measure_files(context.store(), selection), by_task);
  if (arguments.has("json")) {
    print_json(disk_report_json(report, by_task));
  } else {
    print(disk_report_table(report, by_task));
  }
  return 0;
}

}  // namespace

Command du_command() {
  return {
      .syntax = {.name = "du",
                 .summary = "show what takes the disk, by group and kind of file",
                 .details = "A file that several tasks share counts once, for the oldest. Copies "
                            "are the working copies of uploads, and what was set aside. With no "
                            "selection it also shows the queue's volumes, its Python environments, "
                            "its database, and other "
                            "files such as its reserve for a full disk. JSON has sizes in bytes.\n"
                            "'jq prune --files' frees checkpoints, outputs and copies.",
                 .operands = selection_operands(),
                 .options = selection_options() +
                            Options{{"tasks", "", "a row for each task"}, json_option()},
                 .examples = {{"jq du", "Find the largest groups"},
                              {"jq du --group sweep --tasks", "And the largest tasks of one"}}},
      .run = du};
}

}  // namespace jobq::cli
