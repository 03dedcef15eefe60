#include "base/command_line/parse.hpp"
#include "base/command_line/program.hpp"
#include "base/errors.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/remote/dialogue.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/top/remote.hpp"
#include "clients/top/terminal.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::top {
namespace {

/// A longer wait for the write lock would look like a hang.
const store::Patience patience{.limit = std::chrono::seconds(2)};

Millis read_interval(const Arguments& arguments) {
  const Millis interval = arguments.duration("interval").value_or(Settings().interval);
  if (interval < Millis(100) || interval > std::chrono::hours(1)) {
    throw UsageError("--interval must be from 100ms to 1h");
  }
  return interval;
}

/// `open_display` is called once all else has been checked, so that errors are plainly seen.
void watch(const Arguments& arguments, cli::Context& context, std::string title,
           const std::function<Display&()>& open_display, bool has_colour) {
  Settings settings{.title = std::move(title),
                    .selection = cli::read_selection(arguments, context),
                    .interval = read_interval(arguments)};
  store::Store store(context.paths(), patience);
  store::require_tasks(store.database(), settings.selection.ids);
  Monitor monitor(store, std::move(settings));
  run_session(monitor, open_display(), has_colour);
}

int answer_caller(const Syntax& syntax, cli::Context& context) {
  answer([&](std::span<const std::string> words, Display& display, bool has_colour) {
    const Arguments arguments = parse_arguments(syntax, words);
    watch(
        arguments, context, arguments.text("queue"), [&]() -> Display& { return display; },
        has_colour);
  });
  return 0;
}

/// jq passes its words on whole; a direct call leaves out `top`.
int dispatch(std::span<const std::string> words) {
  words = words.subspan(!words.empty() && words[0] == "top" ? 1 : 0);
  Syntax syntax = cli::top_command().syntax;
  syntax.options.push_back(queue_option());
  return run_command(syntax, words, [&](const Arguments& arguments) {
    cli::Context context(arguments.text("queue"), current_environment());
    if (arguments.operands.size() == 1 && arguments.operands[0] == cli::remote::answer_word) {
      return answer_caller(syntax, context);
    }
    require_terminal();
    if (const auto address =
            protocol::QueueAddress::choose(arguments.text("queue"), context.environment())) {
      std::vector<std::string> sent(words.begin(), words.end());
      if (!arguments.has("queue")) {
        sent.insert(sent.begin(), {"--queue", address->text});
      }
      return call(*address, sent);
    }
    std::optional<Terminal> terminal;
    watch(
        arguments, context, context.paths().database(),
        [&]() -> Display& { return terminal.emplace(); }, Screen::of(Stream::out).colour);
    return 0;
  });
}

}  // namespace
}  // namespace jobq::top

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, jobq::top::dispatch);
}
