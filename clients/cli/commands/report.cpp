#include <fcntl.h>

#include <format>

#include "base/errors.hpp"
#include "base/terminal/script_output.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "queue/intake/submission.hpp"
#include "queue/intake/text_file.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/metrics.hpp"
#include "queue/model/ports.hpp"
#include "queue/storage/disk_trouble.hpp"
#include "queue/storage/follow_links.hpp"

namespace jobq::cli {
namespace {

using Kind = JsonValue::Kind;

/// As JSON has it, or as one of the bare tokens NaN, Infinity and -Infinity.
JsonValue metric_value(const std::string& text) {
  const std::optional<double> number = intake::read_number(text);
  if (!number) {
    throw UsageError(quote(text) + " is not a number, as a metric must be; --result takes text");
  }
  if (const auto token = non_finite_name(*number)) {
    return JsonValue::number(std::string(*token));
  }
  JsonValue literal = JsonValue::infer(text);
  return literal.is(Kind::number) ? literal : JsonValue::number(std::format("{}", *number));
}

JsonValue any_value(const std::string& text) {
  // Besides JSON's numbers, those that tools print: `.91` from bc, `nan` and `inf` from Python.
  const std::optional<double> number = intake::read_number(text);
  if (number && (non_finite_name(*number) || text.starts_with('.') || text.starts_with("-."))) {
    return metric_value(text);
  }
  if (text.starts_with('[') || text.starts_with('{')) {
    try {
      return parse_json(text, deepest_json - 2);
    } catch (const JsonError&) {
      return JsonValue::string(text);
    }
  }
  return JsonValue::infer(text);
}

JsonValue read_pairs(const std::vector<std::string>& words, JsonValue (*read)(const std::string&)) {
  std::vector<JsonValue> members;
  for (const std::string& word : words) {
    intake::check_text(word);
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError(quote(word) + " is not of the form KEY=VALUE");
    }
    const std::string key = word.substr(0, equals);
    members.push_back(intake::naming_place([&] { return quote(key) + ": "; },
                                           [&] { return read(word.substr(equals + 1)); }));
    members.back().key = key;
  }
  JsonValue pairs = JsonValue::object();
  pairs.set_all(std::move(members));
  return pairs;
}

JsonValue read_progress(const std::string& text) {
  const double fraction = intake::read_number(text).value_or(-1);
  if (fraction >= 0 && fraction <= 1) {
    return metric_value(text);
  }
  throw UsageError("--progress takes a fraction from 0 to 1, not " + quote(text));
}

JsonValue read_step(const std::string& text) {
  if (const std::optional<std::int64_t> step = intake::read_whole_number(text)) {
    return JsonValue::number(std::to_string(*step));
  }
  throw UsageError("--step takes a whole number, not " + quote(text));
}

JsonValue read_port(const std::string& pair) {
  JsonValue ports = read_pairs({pair}, [](const std::string& text) {
    return JsonValue::number(std::to_string(intake::read_whole_number(text).value_or(0)));
  });
  const JsonValue& port = ports.items.front();
  if (const std::string complaint = port_complaint(port.key, std::stoll(port.text));
      !complaint.empty()) {
    throw UsageError(complaint);
  }
  return ports;
}

/// The keys are checked now, while the script can still be told which line is wrong.
JsonValue read_children(const std::string& file) {
  const std::string text = intake::read_text_file(file, intake::limits::entry_bytes);
  intake::requests_in(text, {})([](intake::TaskRequest&, const intake::Position&) {});
  // Kept as text, like a number's literal: parsed together they would take fifty times their size.
  std::string children;
  intake::for_each_entry(text, [&](const JsonValue& entry, const intake::Position&) {
    entry.dump_to(children.append(children.empty() ? "" : ","));
  });
  return JsonValue::number("[" + children + "]");
}

void check_form(const Arguments& arguments) {
  const std::vector<std::string> forms = {"result", "checkpoint", "values", "progress",
                                          "note",   "port",       "spawn"};
  for (auto one = forms.begin(); one != forms.end(); ++one) {
    for (auto other = one + 1; other != forms.end(); ++other) {
      arguments.refuse_together(*one, *other);
    }
  }
  for (const char* form : {"result", "progress", "note", "port", "spawn"}) {
    arguments.refuse_together(form, "step");
  }
  if (arguments.has("part") && !arguments.has("checkpoint")) {
    throw UsageError("--part marks this rank's part of a checkpoint; add --checkpoint PATH");
  }
  const bool takes_no_pairs = arguments.has("progress") || arguments.has("note") ||
                              arguments.has("port") || arguments.has("spawn");
  if (takes_no_pairs && !arguments.operands.empty()) {
    throw UsageError("unexpected argument " + quote(arguments.operands.front()) +
                     "; report metrics in a call of their own");
  }
  if (!takes_no_pairs && !arguments.has("checkpoint") && arguments.operands.empty()) {
    throw UsageError("there is nothing to report; give KEY=VALUE");
  }
}

JsonValue read_event(const Arguments& arguments) {
  check_form(arguments);
  JsonValue event = JsonValue::object();
  if (arguments.has("progress")) {
    event.set("progress", read_progress(arguments.text("progress")));
  } else if (arguments.has("note")) {
    intake::check_text(arguments.text("note"));
    event.set("note", JsonValue::string(arguments.text("note")));
  } else if (arguments.has("port")) {
    event.set("ports", read_port(arguments.text("port")));
  } else if (arguments.has("spawn")) {
    event.set("spawn", read_children(arguments.text("spawn")));
  } else if (arguments.has("result")) {
    event.set("result", read_pairs(arguments.operands, any_value));
  } else if (!arguments.operands.empty() && !arguments.has("values")) {
    event.set("metrics", read_pairs(arguments.operands, metric_value));
  }
  if (arguments.has("step")) {
    event.set("step", read_step(arguments.text("step")));
  }
  if (arguments.has("part")) {
    event.set("part", JsonValue::boolean(true));
  }
  return event;
}

/// One write, so that the lines of several processes never mix.
void append_event(const std::string& file, const JsonValue& event) {
  File::open(file, O_WRONLY | O_APPEND | O_CREAT).write(event.dump() + "\n");
}

/// Copies a file, or a folder's content. Links are followed, since what they lead to may change.
void copy_checkpoint(const fs::path& source, const fs::path& folder) {
  if (!fs::is_regular_file(source) && !fs::is_directory(source)) {
    throw UsageError("there is no such file or folder");
  }
  storage::copy_following_links(source,
                                fs::is_directory(source) ? folder : folder / source.filename());
}

void save_checkpoint(const Arguments& arguments, const std::string& staging,
                     const std::string& events, JsonValue event) {
  const fs::path folder = fs::absolute(staging) / random_name();
  fs::create_directories(folder);
  try {
    if (const std::string source = arguments.text("checkpoint"); !source.empty()) {
      intake::naming_place([&] { return "cannot save " + quote(source) + " as a checkpoint: "; },
                           [&] { copy_checkpoint(source, folder); });
    } else {
      write_file(folder / "values.json", read_pairs(arguments.operands, any_value).dump() + "\n");
    }
    event.set("checkpoint", JsonValue::string(folder));
    append_event(events, event);
  } catch (...) {
    remove_tree(folder);
    throw;
  }
}

int run_report(const Arguments& arguments, Context& context) {
  const std::string events = value_of(context.environment(), "JQ_EVENTS");
  if (events.empty()) {
    return 0;
  }
  JsonValue event = read_event(arguments);
  // Under torchrun, all ranks write to one file. RANK alone may be anything, such as a LoRA's.
  if (const auto rank = intake::read_whole_number(value_of(context.environment(), "RANK"));
      rank && *rank >= 0 && !value_of(context.environment(), "WORLD_SIZE").empty()) {
    event.set("rank", JsonValue::number(std::to_string(*rank)));
  }
  if (!arguments.has("checkpoint") && !arguments.has("values")) {
    append_event(events, event);
    return 0;
  }

  const std::string staging = value_of(context.environment(), "JQ_STAGING");
  if (staging.empty()) {
    throw UserError(
        "cannot save a checkpoint: JQ_EVENTS is set but JQ_STAGING is not; pass on both");
  }
  if (const fs::path output = value_of(context.environment(), "JQ_OUTPUT");
      output.is_absolute() && !fs::exists(output.parent_path())) {
    throw UserError("cannot save a checkpoint: the queue's storage has gone; mount it again");
  }
  try {
    save_checkpoint(arguments, staging, events, std::move(event));
  } catch (const std::system_error& error) {
    // The partial copy is gone by now, so the worker would find room, and blame the task.
    if (storage::is_storage_fault(error.code())) {
      append_event(events,
                   json_object({{"storage_fault", JsonValue::string("the disk was full")}}));
    }
    throw;
  }
  return 0;
}

}  // namespace

Command report_command() {
  return {
      {.name = "report",
       .summary = "from inside a task: report metrics, a result or a checkpoint",
       .details = "The pairs are metrics, unless --result or --values says otherwise. Outside a "
                  "task this does nothing, so a script runs either way.",
       .operands = {.usage = "[KEY=VALUE...]", .most = any_number},
       .options = {{"step", "N", "the step of the metrics or the checkpoint"},
                   {"result", "", "add the pairs to the task's result"},
                   {"checkpoint", "PATH",
                    "save a copy of this file or folder as a checkpoint; the pairs are its scores"},
                   {"part", "", "it is this rank's part of a checkpoint that all ranks save"},
                   {"values", "", "save the pairs as a checkpoint, in the file values.json"},
                   {"progress", "FRACTION", "how much is done, from 0 to 1"},
                   {"note", "TEXT", "put a line in 'jq events'"},
                   {"port", "NAME=PORT", "announce a server, for 'jq show' to link to"},
                   {"spawn", "FILE",
                    "hand work to children, written as for 'jq enqueue --from' (- is stdin); the "
                    "task exits 0, and runs again when they have ended"}},
       .examples = {{"jq report --step 200 loss=0.31", "Record a metric"},
                    {"jq report --checkpoint model.pt --step 200 loss=0.31", "Save a checkpoint"},
                    {"jq report --result accuracy=0.91", "Set the result"}}},
      run_report};
}

}  // namespace jobq::cli
