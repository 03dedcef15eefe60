#include <unistd.h>

#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/probing.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/flame_graph.hpp"

namespace jobq::cli {
namespace {

/// Empty for stdout.
fs::path destination(const Arguments& arguments) {
  if (const std::string named = arguments.text("output"); !named.empty()) {
    return named == "-" ? "" : named;
  }
  if (arguments.has("folded") || !is_terminal(Stream::out)) {
    return "";
  }
  std::string name = std::format("flame-{}", read_task_id(arguments.operands[0]));
  for (const char* option : {"rank", "local-rank"}) {
    if (const std::optional<int> rank = arguments.integer(option, 0)) {
      name += std::format("-{}-{}", option, *rank);
    }
  }
  return name + ".svg";
}

/// Before the recording, which may take minutes.
void require_writable(const fs::path& file) {
  std::error_code unreachable;
  const fs::file_status status = fs::status(file, unreachable);
  // The dot fails where the parent is no folder.
  const fs::path gate = fs::exists(status) ? file : fs::absolute(file).parent_path() / ".";
  if (!fs::status_known(status) || fs::is_directory(status) || ::access(gate.c_str(), W_OK) != 0) {
    throw UsageError("cannot write " + quote(file.string()) + "; name another file with --output");
  }
}

void deliver(const Arguments& arguments, std::string_view graph) {
  if (const fs::path file = destination(arguments); file.empty()) {
    print(graph);
  } else {
    write_file(file, graph);
    note("wrote " + file.string());
  }
}

int flame(const Arguments& arguments, Context& context) {
  const bool is_for_here = context.caller() == nullptr;
  if (const fs::path file = destination(arguments); is_for_here && !file.empty()) {
    require_writable(file);
  }
  const store::ProbeStatus answer = run_probe(arguments, context, ProbeKind::flame);
  const std::string graph = arguments.has("folded")
                                ? printable_lines(answer.text)
                                : display::draw_flame_graph(answer.text, answer.title);
  is_for_here ? deliver(arguments, graph) : print(graph);
  return 0;
}

}  // namespace

Command flame_command() {
  return {
      .syntax = {.name = "flame",
                 .summary = "draw where a running task spends its CPU time",
                 .details = "It samples all the processes of one rank, and the task runs on. "
                            "The SVG goes to stdout, or to flame-ID.svg if that is a terminal.",
                 .operands = task_operand(),
                 .options = rank_options() +
                            Options{{"duration", "D", "record for this long (default: 5s)", 'd'},
                                    {"output", "FILE", "write it to this file", 'o'},
                                    {"folded", "", "give folded stacks, for other tools"}},
                 .examples = {{"jq flame 7", ""},
                              {"jq flame 7 --rank 2 -d 30s -o slow.svg",
                               "Half a minute of the slow rank"}}},
      .run = flame,
      .deliver = deliver};
}

}  // namespace jobq::cli
