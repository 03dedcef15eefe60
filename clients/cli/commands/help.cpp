#include "base/command_line/help.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"

namespace jobq::cli {
namespace {

std::string overview(const Screen& screen) {
  const std::string program(program_name());
  std::string page = program + ": a durable job queue for model training\n\n" +
                     screen.paint(Colour::bold, "Usage:") + ' ' + program +
                     " [--queue FILE] COMMAND [ARGUMENT...]\n";
  for (const CommandGroup& group : command_groups()) {
    Definitions commands;
    for (const auto make : group.commands) {
      const Syntax syntax = make().syntax;
      commands.emplace_back(syntax.name, syntax.summary);
    }
    page += help_section(group.title, commands, screen);
  }
  page += help_examples({{"id=$(jq enqueue --gpus 1 -- python train.py)", "Add a task"},
                         {"jq-worker --until-idle &", "Run what is queued"},
                         {"jq logs -f \"$id\"", "Watch it"}},
                        screen);
  return page + help_paragraphs("'" + program +
                                    " COMMAND --help' tells more. Any other call of jq goes to the "
                                    "JSON processor of that name; jobq passes nothing on.",
                                screen);
}

int help(const Arguments& arguments, Context& /*context*/) {
  const Screen screen = Screen::of(Stream::out);
  const std::vector<std::string>& words = arguments.operands;
  if (words.empty()) {
    print(overview(screen));
    return 0;
  }
  const Command& command = require_command(words[0]);
  const Syntax* syntax = words.size() > 1 ? find_action(command, words[1]) : &command.syntax;
  if (!syntax) {
    throw UsageError("unexpected argument " + quote(words[1]));
  }
  print(help_text(*syntax, screen));
  return 0;
}

}  // namespace

Command help_command() {
  return {.syntax = {.name = "help",
                     .summary = "list the commands, or explain one",
                     .operands = {.usage = "[COMMAND]", .most = 2},
                     .examples = {{"jq help enqueue", "The same as 'jq enqueue --help'"}}},
          .run = help};
}

}  // namespace jobq::cli
