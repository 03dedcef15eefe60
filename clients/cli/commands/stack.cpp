#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/probing.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int stack(const Arguments& arguments, Context& context) {
  const store::ProbeStatus answer = run_probe(arguments, context, ProbeKind::stack);
  print(Screen::of(Stream::out).paint(Colour::bold, printable(answer.title)) + "\n\n" +
        printable_lines(answer.text));
  return 0;
}

}  // namespace

Command stack_command() {
  return {.syntax = {.name = "stack",
                     .summary = "print where each thread of a running task is",
                     .details = "It covers all the processes of one rank, with the innermost call "
                                "first. The task runs on.",
                     .operands = task_operand(),
                     .options = rank_options(),
                     .examples = {{"jq stack 7", "See why it seems to hang"},
                                  {"jq stack 7 --rank 3", "The rank that the others wait for"}}},
          .run = stack};
}

}  // namespace jobq::cli
