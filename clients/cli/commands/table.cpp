#include "base/terminal/table.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <set>
#include <tuple>

#include "base/suggest.hpp"
#include "base/terminal/script_output.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/comparison.hpp"
#include "clients/cli/display/csv.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::cli {
namespace {

using Field = Comparison::Field;
using Source = Comparison::Source;

std::string text_of(const JsonValue& value) {
  return value.is(JsonValue::Kind::null) ? "" : value.word();
}

std::vector<std::string> names_in(const Comparison& comparison) {
  std::vector<std::string> names;
  std::ranges::transform(comparison.fields, std::back_inserter(names), &Field::name);
  return names;
}

void sort_by(Comparison& comparison, const std::string& name, bool is_reversed) {
  const auto field = std::ranges::find(comparison.fields, name, &Field::name);
  if (field == comparison.fields.end()) {
    const std::string hint = did_you_mean(name, names_in(comparison));
    throw UsageError("there is no column " + quote(name) +
                     (hint.empty() ? "; there are " + join(names_in(comparison), ", ") : hint));
  }
  // Tasks without a value, or with NaN, stay at the end either way.
  const auto rest = std::ranges::stable_partition(comparison.tasks, [&](TaskId task) {
    const JsonValue& value = field->of(task);
    return !value.is(JsonValue::Kind::null) && !std::isnan(store::number_of(value).value_or(0));
  });
  const auto key = [&](TaskId task) {
    const std::optional<double> number = store::number_of(field->of(task));
    return std::tuple(!number, number, number ? "" : field->of(task).word());
  };
  std::stable_sort(comparison.tasks.begin(), rest.begin(), [&](TaskId one, TaskId other) {
    return is_reversed ? key(other) < key(one) : key(one) < key(other);
  });
}

void hide_equal_params(Comparison& comparison) {
  const auto hidden = std::erase_if(comparison.fields, [&](const Field& field) {
    const std::string first = field.of(comparison.tasks.front()).dump();
    return field.source == Source::param && std::ranges::all_of(comparison.tasks, [&](TaskId task) {
             return field.of(task).dump() == first;
           });
  });
  if (hidden > 0) {
    note(std::format("leaving out {} that all these tasks share; --csv has every column",
                     counted(static_cast<std::int64_t>(hidden), "parameter")));
  }
}

/// Jobs often give a metric's last value as a result too.
void hide_repeated_metrics(Comparison& comparison) {
  std::set<std::string> repeated;
  for (const Field& field : comparison.fields) {
    const auto metric = std::ranges::find(comparison.fields, "metric." + field.name, &Field::name);
    const auto is_in_field = [&](const auto& entry) {
      return store::number_of(entry.second) == store::number_of(field.of(entry.first));
    };
    if (field.source == Source::result && metric != comparison.fields.end() &&
        metric->source == Source::metric && std::ranges::all_of(metric->values, is_in_field)) {
      repeated.insert(metric->name);
    }
  }
  std::erase_if(comparison.fields,
                [&](const Field& field) { return repeated.contains(field.name); });
}

/// The columns of a sweep would push those of its trials off the screen.
void hide_sweeps(store::Store& store, Comparison& comparison) {
  std::vector<TaskId> others;
  std::ranges::set_difference(comparison.tasks, comparison.sweeps, std::back_inserter(others));
  if (!others.empty() && !comparison.sweeps.empty()) {
    note("leaving out " + counted(std::ssize(comparison.sweeps), "sweep") +
         "; 'jq show' gives the leaders of one");
    comparison = compare_tasks(store, others);
  }
}

Cell cell_of(const Field& field, TaskId task) {
  const JsonValue& value = field.of(task);
  if (const auto state = from_name<TaskState>(value.text); state && field.source == Source::task) {
    return {value.text, display::colour_of(*state)};
  }
  const bool is_rounded = field.source != Source::param && value.is(JsonValue::Kind::number) &&
                          !read_integer(value.text);
  return {is_rounded ? display::format_number(store::number_of(value))
                     : shortened(printable(text_of(value)), 200)};
}

Table table_of(const Comparison& comparison) {
  std::vector<Column> columns;
  for (const Field& field : comparison.fields) {
    const bool has_numbers = std::ranges::all_of(
        field.values, [](const auto& entry) { return store::number_of(entry.second).has_value(); });
    // A number that is cut short would read as another.
    columns.push_back(
        {.title = field.name, .align_right = has_numbers, .shrinks_to = has_numbers ? 0U : 12U});
  }
  Table table(std::move(columns), Screen::of(Stream::out));
  for (const TaskId task : comparison.tasks) {
    std::vector<Cell> cells;
    std::ranges::transform(comparison.fields, std::back_inserter(cells),
                           [&](const Field& field) { return cell_of(field, task); });
    table.add(std::move(cells));
  }
  return table;
}

void print_as_table(Comparison comparison, const std::string& sorted_by) {
  Table table = table_of(comparison);
  std::string text = table.render();
  // After `id` and `state`, it is sure to be seen.
  const auto rest = comparison.fields.begin() + 2;
  if (const auto field = std::ranges::find(rest, comparison.fields.end(), sorted_by, &Field::name);
      table.overflows() && field != comparison.fields.end()) {
    std::rotate(rest, field, field + 1);
    text = table_of(comparison).render();
  }
  print(text);
  if (table.overflows()) {
    note("not all columns fit the terminal; use --csv, or pipe the table to 'less -S'");
  }
}

void print_as_csv(const Comparison& comparison) {
  std::vector<std::string> line = names_in(comparison);
  std::ranges::transform(line, line.begin(), csv_field);
  print(join(line, ",") + "\n");
  for (const TaskId task : comparison.tasks) {
    std::ranges::transform(comparison.fields, line.begin(), [&](const Field& field) {
      const JsonValue& value = field.of(task);
      return store::number_of(value) ? value.text : csv_field(text_of(value));
    });
    print(join(line, ",") + "\n");
  }
}

void print_as_json(const Comparison& comparison) {
  JsonArrayPrinter array;
  for (const TaskId task : comparison.tasks) {
    JsonValue row = JsonValue::object();
    for (const Field& field : comparison.fields) {
      row.items.emplace_back(field.of(task)).key = field.name;
    }
    array.add(row);
  }
  array.finish();
}

int table(const Arguments& arguments, Context& context) {
  arguments.refuse_together("json", "csv");
  const Selection selection = read_selection(arguments, context);
  store::Store& store = context.store();
  Comparison comparison = compare_tasks(store, store::read_ids(store, selection));
  const bool is_for_screen =
      is_terminal(Stream::out) && !arguments.has("json") && !arguments.has("csv");
  if (is_for_screen) {
    hide_sweeps(store, comparison);
  }
  const std::string sorted_by = arguments.has("sort") ? arguments.text("sort") : "id";
  if (!comparison.tasks.empty()) {
    sort_by(comparison, sorted_by, arguments.has("reverse"));
  }

  if (arguments.has("json")) {
    print_as_json(comparison);
  } else if (arguments.has("csv")) {
    print_as_csv(comparison);
  } else if (comparison.tasks.empty()) {
    note("no task matches");
  } else {
    if (comparison.tasks.size() > 1 && is_for_screen) {
      hide_equal_params(comparison);
      hide_repeated_metrics(comparison);
    }
    print_as_table(std::move(comparison), sorted_by);
  }
  return 0;
}

}  // namespace

Command table_command() {
  return {.syntax = {.name = "table",
                     .summary = "compare tasks by their parameters, results and metrics",
                     .details = "A metric's column has its last value. A terminal shows only the "
                                "parameters that differ.",
                     .operands = selection_operands(),
                     .options = selection_options() +
                                Options{{"sort", "COLUMN", "sort by this column (default: id)"},
                                        {"reverse", "", "put the highest first"},
                                        {"csv", "", "print CSV, a task on each line"},
                                        json_option()},
                     .examples = {{"jq table --group sweep --sort loss", "A sweep, the best first"},
                                  {"jq table --csv >runs.csv", "All tasks, for pandas"}}},
          .run = table};
}

}  // namespace jobq::cli
