#include "queue/serve/serve.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "clients/cli/command_table.hpp"

namespace jobq::cli {
namespace {

/// A message takes many times its size once it is unpacked, and the machine may be a stranger's.
void limit_memory() {
// A sanitizer has reserved terabytes by now, and could map nothing more.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  rlimit limit{};
  ::getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, rlim_t{4} << 30U);
  ::setrlimit(RLIMIT_DATA, &limit);
#endif
}

int run_serve(const Arguments& arguments, Context& context) {
  const std::optional<MachineId> machine = arguments.integer("machine", 1);
  if (::isatty(STDIN_FILENO) != 0 || is_terminal(Stream::out)) {
    throw UsageError(
        "'jq serve' talks to a worker, not to a terminal; on the worker's host, run "
        "'jq-worker --queue ssh://THIS_HOST/PATH'");
  }
  if (machine) {
    limit_memory();
  }
  std::signal(SIGPIPE, SIG_IGN);
  try {
    protocol::Channel channel(protocol::duplicate(STDIN_FILENO),
                              protocol::duplicate(STDOUT_FILENO));
    serve::serve(channel, context.paths(), machine);
  } catch (const protocol::PipeError& error) {
    note(error.what());
    return 0;
  }
}

}  // namespace

Command serve_command() {
  return {
      .syntax = {.name = "serve",
                 .summary = "answer a worker on another host, on stdin and stdout",
                 .details = "'jq-worker --queue ssh://…' and 'jq pool run' start it themselves. "
                            "It opens no port, and ends when the worker hangs up.",
                 .options = {{"machine", "N",
                              "the pool's machine at the other end, which fixes the "
                              "worker's pool and what it is trusted with"}},
                 .examples = {{"jq-worker --queue ssh://workstation",
                               "Runs 'jq serve' on the workstation"}}},
      .run = run_serve};
}

}  // namespace jobq::cli
