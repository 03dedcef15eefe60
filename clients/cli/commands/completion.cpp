#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/completion/completions.hpp"

namespace jobq::cli {
namespace {

constexpr std::string_view bash_script =
#include "clients/cli/jq.bash.inc"
    ;
constexpr std::string_view zsh_script =
#include "clients/cli/jq.zsh.inc"
    ;

int completion(const Arguments& arguments, Context& context) {
  const std::vector<std::string>& words = arguments.operands;
  if (arguments.has("complete")) {
    const Completions completions = complete(words, context.environment());
    std::string lines = completions.kind + '\n';
    for (const Completions::Word& word : completions.words) {
      lines += word.text + '\t' + shortened(printable(word.description), 80) + '\n';
    }
    print(lines);
  } else if (words.size() == 1 && (words[0] == "bash" || words[0] == "zsh")) {
    print(words[0] == "bash" ? bash_script : zsh_script);
  } else {
    throw UsageError("there is completion for bash and for zsh; name one");
  }
  return 0;
}

}  // namespace

Command completion_command() {
  return {
      .syntax = {.name = "completion",
                 .summary = "print the completion script for bash or zsh",
                 .operands = {.usage = "SHELL",
                              .least = 1,
                              .most = any_number,
                              .suggestions = {"bash", "zsh"}},
                 .options = {{"complete", "", "for the scripts: complete the words after --"}},
                 .examples = {{"eval \"$(jobq completion bash)\"", "In ~/.bashrc"},
                              {"eval \"$(jobq completion zsh)\"", "In ~/.zshrc, after compinit"}}},
      .run = completion};
}

}  // namespace jobq::cli
