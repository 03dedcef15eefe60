#include "clients/cli/display/task_page.hpp"

#include <algorithm>
#include <format>
#include <span>

#include "base/terminal/table.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/display/leader_table.hpp"
#include "clients/cli/display/rank_table.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/port_links.hpp"
#include "clients/display/task_terms.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/metrics.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::cli {
namespace {

constexpr int most_rows = 10;
constexpr std::size_t margin = 17;

std::string describe_end(const store::ViewRow& attempt) {
  if (attempt.has("signal")) {
    return "signal " + attempt.text("signal");
  }
  return attempt.text("exit_code");
}

class Page {
 public:
  Page(store::Store& store, const store::ViewRow& task, const Screen& screen)
      : store_(store), task_(task), id_(task.integer("id")), screen_(screen) {}

  std::string render() && {
    text_ = screen_.paint(Colour::bold, std::format("Task {}", id_)) + ": " +
            screen_.paint(display::colour_of(task_.state()), task_.text("state")) + '\n';
    add_names();
    if (display::is_sweep(task_)) {
      add_sweep();
      return std::move(text_);
    }
    const std::vector<store::ViewRow> attempts = store::read_attempts(store_, id_);
    add_request();
    add_settings(attempts);
    add_relatives();
    field("children", display::describe_counts(store::count_children(store_, id_)));
    add_times();
    add_outcome();
    add_ports();
    text_ += rank_table(store_, task_, screen_);
    add_attempts(attempts);
    add_checkpoints();
    add_events();
    return std::move(text_);
  }

 private:
  /// Never cut, since this is where one comes to see all of it. Commands and paths are not broken
  /// either, so that they can be copied.
  void verbatim_field(std::string_view label, std::string_view value) {
    if (!value.empty()) {
      text_ += screen_.paint(Colour::dim, std::format("  {:<{}}", label, margin - 2)) +
               join(split(printable_lines(value), '\n'), '\n' + std::string(margin, ' ')) + '\n';
    }
  }

  void field(std::string_view label, std::string_view value) {
    const std::size_t width = std::max(screen_.width.value_or(std::string::npos), 2 * margin);
    std::vector<std::string> lines = split(printable_lines(value), '\n');
    for (std::string& line : lines) {
      line = join(wrapped(line, width - margin), "\n");
    }
    verbatim_field(label, join(lines, "\n"));
  }

  void section(std::string_view title, std::vector<Column> columns,
               std::span<const store::ViewRow> rows,
               const std::function<std::vector<Cell>(const store::ViewRow&)>& cells_of,
               std::string_view rest_is_in) {
    Table table(std::move(columns), screen_, "  ");
    for (const store::ViewRow& row : rows.last(std::min<std::size_t>(rows.size(), most_rows))) {
      table.add(cells_of(row));
    }
    if (!rows.empty()) {
      text_ += '\n' + screen_.paint(Colour::bold, title);
      if (rows.size() > most_rows) {
        text_ += std::format(" (the last {}; {} has all)", most_rows, rest_is_in);
      }
      text_ += '\n' + table.render();
    }
  }

  /// Its attempts only choose trials, a few milliseconds each, so they and their events are left
  /// out.
  void add_sweep() {
    const JsonValue& params = task_["params"];
    const display::Standing standing = display::read_standing(store_, task_);
    std::vector<std::string> space;
    for (const JsonValue& dimension : display::member_of(params, "space").items) {
      space.push_back(dimension.key + '=' + dimension.word());
    }
    field("goal", display::member_of(params, "goal").word());
    field("space", join(space, "\n"));
    field("search", display::describe_pairs(display::search_settings(task_)));
    verbatim_field("each trial", display::describe_trial(task_));
    field("its options", display::describe_pairs(display::trial_options(task_)));
    add_sources();
    add_relatives();
    add_times();
    if (!task_.has("started_at")) {
      add_status();
    } else if (const auto obstacle = store::explain_task(store_, id_).obstacle()) {
      field("status", obstacle->detail);
    }
    field("trials", display::describe_trials(standing));
    field("ended", standing.why_ended);
    add_error();
    if (!standing.leaders.empty()) {
      text_ +=
          '\n' + screen_.paint(Colour::bold, "Leaders") + '\n' + leader_table(standing, screen_);
    }
  }

  void add_names() {
    field("name", task_.text("name"));
    field("group", task_.text("group_name"));
    field("key", task_.text("key"));
    field("tags", display::describe_pairs(task_["tags"]));
  }

  void add_sources() {
    verbatim_field("folder", task_.text("cwd"));
    field("git", display::describe_commit(task_, ""));
    for (const JsonValue& data : task_["data"].items) {
      verbatim_field("data", data.key + "=" + data.text);
    }
  }

  void add_request() {
    verbatim_field(task_.has("job") ? "job" : "command", display::describe_program(task_));
    field("params", task_.has("job") ? "" : display::describe_pairs(task_["params"]));
    verbatim_field("image", task_.text("image"));
    add_sources();
    field("needs", display::describe_needs(task_));
    field("policy", display::describe_policy(task_));
  }

  /// Where attempts ran with something else than the task was asked for.
  void add_settings(const std::vector<store::ViewRow>& attempts) {
    const auto add = [&](std::string_view label, const auto& describe) {
      std::vector<std::pair<std::string, std::vector<std::int64_t>>> spans;
      for (const store::ViewRow& run : attempts) {
        if (run.integer("rank") == 0 && run.has("run_cwd")) {
          std::string value = describe(run, "run_");
          if (spans.empty() || spans.back().first != value) {
            spans.emplace_back().first = std::move(value);
          }
          spans.back().second.push_back(run.integer("attempt"));
        }
      }
      std::vector<std::string> lines;
      for (const auto& [value, numbers] : spans) {
        if (value != describe(task_, "") && !value.empty()) {
          lines.push_back(std::format("{} (attempt {})", value, display::describe_ids(numbers)));
        }
      }
      verbatim_field(label, join(lines, "\n"));
    };
    add("ran in", [](const store::ViewRow& row, const std::string& prefix) {
      return row.text(prefix + "cwd");
    });
    add("ran at commit", display::describe_commit);
    add("ran with", [](const store::ViewRow& row, const std::string& prefix) {
      return display::describe_pairs(row[prefix + "params"]);
    });
  }

  void add_relatives() {
    for (const std::string_view kind : names_of<DependencyKind>) {
      field(kind, display::describe_ids(
                      store::read_dependencies(store_, id_, *from_name<DependencyKind>(kind))));
    }
    if (task_.has("from_checkpoint")) {
      field("starts from", "the checkpoint of task " + task_.text("from_checkpoint"));
    }
    field("parent", task_.text("parent"));
  }

  void add_times() {
    field("created", display::format_time(task_.time("created_at")));
    field("started", display::format_time(task_.time("started_at")));
    field("finished", display::format_time(task_.time("finished_at")));
  }

  void add_status() {
    if (!has_ended(task_.state())) {
      std::vector<std::string> details;
      for (const store::Reason& reason : store::explain_task(store_, id_).reasons) {
        details.push_back(reason.detail);
      }
      field("status", join(details, "\n"));
    }
  }

  void add_error() {
    const char* label = task_.integer("unneeded") != 0 ? "reason" : "error";
    field(task_.integer("stopped") != 0 ? "stopped early" : label, task_.text("error"));
  }

  void add_outcome() {
    add_status();
    if (task_.has("progress") && task_.state() != TaskState::succeeded) {
      field("progress", std::format("{}%", static_cast<int>(task_.number("progress") * 100)));
    }
    field("metrics", display::describe_metrics(store_, id_, store::metric_names(store_, id_)));
    field("result", display::describe_pairs(task_["result"]));
    add_error();
    verbatim_field("output", task_.integer("files_pruned") != 0 ? "pruned" : task_.text("output"));
  }

  void add_ports() {
    std::vector<std::string> lines;
    for (const store::ViewRow& port : store::read_ports(store_, id_)) {
      const display::PortLink link =
          display::link_to_port(store_, port, display::users_logins(current_environment()));
      std::string line =
          port.text("name") + " " +
          (link.url.empty() ? "on port " + port.text("port") + " of its machine" : link.url);
      if (port.integer("task") != id_) {
        line += " (task " + port.text("task") + ")";
      } else if (task_.has("ranks")) {
        line += " (rank " + port.text("rank") + ")";
      }
      if (!link.tunnel.empty()) {
        line += " while this runs beside your browser:\n  " + link.tunnel;
      }
      if (!link.network_url.empty()) {
        line += "\n  or " + link.network_url + " if it listens there";
      }
      lines.push_back(line);
    }
    verbatim_field("ports", join(lines, "\n"));
  }

  void add_attempts(const std::vector<store::ViewRow>& attempts) {
    const bool has_ranks = std::ranges::any_of(
        attempts, [](const store::ViewRow& run) { return run.integer("rank") > 0; });
    const auto cells_of = [&](const store::ViewRow& run) -> std::vector<Cell> {
      return {{run.text("attempt")},
              {has_ranks ? run.text("rank") : ""},
              {run.has("outcome") ? run.text("outcome") : "running"},
              {describe_end(run)},
              {display::format_time(run.time("started_at"))},
              {display::describe_run_time(run, store_.clock().now())},
              {run.text("worker")},
              {run.text("host")},
              {run.text("pid")},
              {run.text("gpus")}};
    };
    section("Attempts",
            {{.title = "#", .align_right = true},
             {.title = "RANK", .align_right = true},
             {.title = "OUTCOME"},
             {.title = "EXIT"},
             {.title = "STARTED", .drop_order = 3},
             {.title = "TIME", .align_right = true},
             {.title = "WORKER", .align_right = true},
             {.title = "HOST", .shrinks_to = 8, .drop_order = 1},
             {.title = "PID", .align_right = true, .drop_order = 2},
             {.title = "GPUS", .shrinks_to = 7}},
            attempts, cells_of, "the attempts view");
  }

  void add_checkpoints() {
    const auto cells_of = [](const store::ViewRow& checkpoint) -> std::vector<Cell> {
      return {{checkpoint.text("step")},
              {checkpoint.text("attempt")},
              {display::format_time(checkpoint.time("at"))},
              {display::describe_pairs(checkpoint["metrics"], true)}};
    };
    section("Checkpoints",
            {{.title = "STEP", .align_right = true},
             {.title = "ATTEMPT", .align_right = true, .drop_order = 1},
             {.title = "AT", .drop_order = 2},
             {.title = "METRICS", .shrinks_to = 16}},
            store::read_checkpoints(store_, id_), cells_of, "the checkpoints view");
  }

  void add_events() {
    const store::EventFilter filter{.task = id_};
    // One more than is shown, so that `section` knows that there are more.
    const std::int64_t after = store::before_newest_events(store_, filter, most_rows + 1);
    const auto cells_of = [](const store::ViewRow& event) -> std::vector<Cell> {
      return {
          {display::format_time(event.time("at"))}, {event.text("kind")}, {event.text("detail")}};
    };
    section("Events",
            {{.title = "AT", .drop_order = 1},
             {.title = "KIND"},
             {.title = "DETAIL", .shrinks_to = 30}},
            store::read_events(store_, filter, after, most_rows + 1), cells_of,
            std::format("'jq events {} --all'", id_));
  }

  store::Store& store_;
  const store::ViewRow& task_;
  TaskId id_;
  Screen screen_;
  std::string text_;
};

}  // namespace

std::string task_page(store::Store& store, const store::ViewRow& task, const Screen& screen) {
  const store::Snapshot snapshot(store.database());
  return Page(store, task, screen).render();
}

}  // namespace jobq::cli
