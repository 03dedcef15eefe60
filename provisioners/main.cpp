#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>

#include "base/command_line/program.hpp"
#include "provisioners/commands/commands.hpp"
#include "provisioners/options/syntax.hpp"
#include "queue/model/account_keys.hpp"

namespace jobq::provisioners {
namespace {

int run_action(const std::string& name, const Invocation& call) {
  const std::map<std::string, int (*)(const Invocation&)> actions{
      {"pool add", add_command},     {"pool set", set_command},
      {"pool list", list_command},   {"pool run", run_pools_command},
      {"pool pause", pause_command}, {"pool resume", resume_command},
      {"pool rm", remove_command}};
  return actions.at(name)(call);
}

/// jq passes its words on whole; a direct call leaves out `pool`.
int dispatch(std::span<const std::string> words) {
  const bool is_from_jq = !words.empty() && words[0] == "pool";
  words = words.subspan(is_from_jq ? 1 : 0);
  const std::string name = words.empty() ? "" : "pool " + words[0];
  const std::vector<Syntax> all = pool_syntaxes();
  const auto found = std::ranges::find(all, name, &Syntax::name);
  if (found == all.end()) {
    throw UsageError("this program is behind 'jq pool'; see 'jq pool --help'");
  }
  Syntax syntax = *found;
  syntax.name = is_from_jq ? name : words[0];

  const Environment environment = current_environment();
  for (const char* key : account_key_variables) {
    ::unsetenv(key);  // NOLINT(concurrency-mt-unsafe): no thread yet. No child may inherit them.
  }
  std::signal(SIGPIPE, SIG_IGN);
  return run_command(syntax, words.subspan(1), [&](const Arguments& arguments) {
    return run_action(name, {.arguments = arguments, .environment = environment});
  });
}

}  // namespace
}  // namespace jobq::provisioners

int main(int argc, char** argv) {
  // A call to a provider may be under way still, and must not see the libraries shut down.
  std::_Exit(jobq::run_program(argc, argv, jobq::provisioners::dispatch));
}
