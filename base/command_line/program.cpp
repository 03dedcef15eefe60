#include "base/command_line/program.hpp"

#include <algorithm>
#include <csignal>
#include <exception>
#include <new>
#include <vector>

#include "base/command_line/help.hpp"
#include "base/command_line/parse.hpp"
#include "base/errors.hpp"
#include "base/terminal/console.hpp"

namespace jobq {

int run_program(int argc, const char* const* argv,
                const std::function<int(std::span<const std::string>)>& body) noexcept {
  std::signal(SIGCHLD, SIG_DFL);  // If it was inherited as ignored, no child's status would arrive.
  try {
    return body(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
  } catch (const OutputClosed&) {
    return 128 + SIGPIPE;  // As if the signal had not been ignored.
  } catch (const UsageError& error) {
    report_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    report_error("there is not enough memory; give it less input at once");
    return 1;
  } catch (const std::exception& error) {
    report_error(error.what());
    return 1;
  }
}

int run_command(const Syntax& syntax, std::span<const std::string> words,
                const std::function<int(const Arguments&)>& body) {
  const Arguments arguments = parse_arguments(syntax, words);
  if (arguments.has("help")) {
    print(help_text(syntax, Screen::of(Stream::out)));
    return 0;
  }
  return body(arguments);
}

}  // namespace jobq
