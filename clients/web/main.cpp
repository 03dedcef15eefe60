#include <csignal>
#include <format>
#include <memory>
#include <system_error>

#include "base/command_line/program.hpp"
#include "base/errors.hpp"
#include "base/sh_word.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/web/server.hpp"
#include "clients/web/site.hpp"
#include "queue/protocol/queue_address.hpp"
#include "queue/store/store.hpp"

namespace jobq::web {
namespace {

constexpr int default_port = 8750;
/// Several people may each have a dashboard on one machine.
constexpr int ports_tried = 50;

[[noreturn]] void refuse_address(const protocol::QueueAddress& address, int port) {
  const protocol::SshTarget& target = address.target;
  const std::string path = address.path.empty() ? "" : " --queue " + sh_path(address.path);
  throw UsageError(std::format(
      "the dashboard runs on the queue's own host; start it there, and forward its port:\n"
      "  ssh -t{0} -L {1}:127.0.0.1:{1} {2} {3}",
      target.port ? std::format(" -p {}", *target.port) : "", port,
      sh_word((target.user.empty() ? "" : target.user + '@') + target.host),
      sh_word(std::format("jobq web --port {}{}", port, path))));
}

std::unique_ptr<Server> listen_on(const std::string& address, std::optional<int> wanted) {
  for (int port = wanted.value_or(default_port);; ++port) {
    try {
      return std::make_unique<Server>(address, port);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::address_in_use) {
        throw UserError(std::format("cannot listen on port {} of {}: {}; check --port and --bind",
                                    port, quote(address), error.code().message()));
      }
      if (wanted || port == default_port + ports_tried) {
        throw UserError(std::format(
            "port {} is in use; choose another with --port, or any free one with --port 0", port));
      }
    }
  }
}

/// What a browser on this host asks for, to reach a server that is bound to `address`.
std::string host_for(const std::string& address) {
  if (address == "0.0.0.0" || address == "::") {
    return address == "::" ? "[::1]" : "127.0.0.1";
  }
  return address.find(':') == std::string::npos ? address : '[' + address + ']';
}

int serve(const Arguments& arguments) {
  const std::optional<int> port = arguments.integer("port", 0, 65535);
  const std::string address = arguments.has("bind") ? arguments.text("bind") : "127.0.0.1";
  cli::Context context(arguments.text("queue"), current_environment());
  if (const auto remote =
          protocol::QueueAddress::choose(arguments.text("queue"), context.environment())) {
    refuse_address(*remote, port > 0 ? *port : default_port);
  }
  const std::unique_ptr<Server> server = listen_on(address, port);

  const std::string file = context.paths().database().string();
  const bool is_new = !fs::exists(file);
  // It stays open, or each request would have to read the whole WAL to open it.
  const store::Store& store = context.store();
  if (is_new) {
    note("there was no queue at " + file + ", so it is new and empty; --queue names another");
  }

  std::vector<std::string> hosts = arguments.values("allow-host");
  hosts.push_back(host_for(address));
  const Guard guard(hosts);
  if (!address.starts_with("127.") && address != "::1" && address != "localhost") {
    warn(
        "whoever can reach this address sees the tasks, and nothing is encrypted; 'ssh -L' to "
        "loopback is safer");
  }
  note("showing " + file + " until Ctrl-C; keep this address to yourself, as it holds the token");
  print(std::format("http://{}:{}/#token={}\n", hosts.back(), server->port(), guard.token()));

  server->run([&](const HttpRequest& request) { return answer(store.paths(), guard, request); });
  throw UserError("the dashboard can accept no more connections; start it again");
}

/// jq passes its words on whole; a direct call leaves out `web`.
int dispatch(std::span<const std::string> words) {
  Syntax syntax = cli::require_command("web").syntax;
  if (!words.empty() && words[0] == syntax.name) {
    words = words.subspan(1);
  } else {
    syntax.name.clear();
  }
  std::signal(SIGPIPE, SIG_IGN);
  return run_command(syntax, words, serve);
}

}  // namespace
}  // namespace jobq::web

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, jobq::web::dispatch);
}
