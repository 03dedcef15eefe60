// jq-ssh is a program of its own so that libssh2, which reads whatever a host sends, shares no
// memory with the queue or with a provider's account key.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>

#include "base/command_line/program.hpp"
#include "base/text.hpp"
#include "workers/ssh/batched_aes.hpp"
#include "workers/ssh/dial.hpp"
#include "workers/ssh/host_check.hpp"
#include "workers/ssh/login.hpp"
#include "workers/ssh/openssh.hpp"
#include "workers/ssh/relay.hpp"

namespace jobq::ssh {
namespace {

Syntax syntax() {
  return {.summary = "run a line on an SSH host, as jobq does",
          .details =
              "It follows your SSH configuration, and never prompts. Where libssh2 cannot get in, "
              "it runs ssh. The exit status is that of "
              "the line, or 255 if the connection failed.",
          .operands = {.usage = "[--] HOST LINE...", .least = 2, .are_command = true},
          .options = {{.name = "config", .value = "FILE", .help = "as ssh -F", .letter = 'F'},
                      {.name = "option",
                       .value = "KEY=VALUE",
                       .help = "as ssh -o",
                       .letter = 'o',
                       .repeats = true},
                      {.name = "user", .value = "NAME", .help = "whom to log in as", .letter = 'l'},
                      {.name = "port", .value = "N", .help = "the host's port", .letter = 'p'}},
          .examples = {{"jq-ssh gpu1 nvidia-smi", "See whether jobq can reach a host"}}};
}

protocol::SshTarget target_of(const Arguments& arguments) {
  protocol::SshTarget target = protocol::parse_ssh_target(arguments.operands.front());
  target.config = arguments.text("config");
  target.options = arguments.values("option");
  target.user = arguments.has("user") ? arguments.text("user") : target.user;
  target.port = arguments.has("port") ? arguments.integer("port", 1, 65535) : target.port;
  return target;
}

/// `Match exec` and a proxy command may need the user's variables. Nothing after them does.
void forget_environment() {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    ::explicit_bzero(*entry, std::strlen(*entry));
  }
  ::clearenv();
}

std::unique_ptr<Session> open_session(const Settings& settings) {
  if (!settings.openssh_keyword.empty()) {
    throw NeedsOpenssh("the SSH configuration of " + settings.name + " has " +
                       settings.openssh_keyword + ", which libssh2 cannot honour");
  }
  File socket = dial(settings);
  libssh2_init(0);
  use_batched_aes();
  forget_environment();
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  ::signal(SIGPIPE, SIG_DFL);

  auto session = std::make_unique<Session>(std::move(socket), settings);
  verify_host(*session, settings);
  log_in(*session, settings);
  return session;
}

/// Null if it is for `ssh` to try.
std::unique_ptr<Session> open_session_or_give_way(const Settings& settings) {
  try {
    return open_session(settings);
  } catch (const HostKeyRefused&) {
    throw;
  } catch (const NeedsOpenssh& error) {
    if (settings.openssh.empty()) {
      throw UserError(std::string(error.what()) +
                      "; jobq would try ssh, so install OpenSSH's client");
    }
  } catch (const UserError&) {
    std::error_code no_master;
    if (!fs::is_socket(settings.control_path, no_master)) {
      throw;
    }
  }
  return nullptr;
}

int run(const Arguments& arguments) {
  const Settings settings = settings_for(target_of(arguments));
  const std::string line = join({arguments.operands.begin() + 1, arguments.operands.end()}, " ");
  if (!settings.openssh.empty() && (!settings.openssh_keyword.empty() || has_authority(settings) ||
                                    has_needed_openssh(settings))) {
    become_openssh(settings, line);
  }
  std::optional<OpensshStandby> standby(std::in_place, settings, line);
  const std::unique_ptr<Session> session = open_session_or_give_way(settings);
  if (!session) {
    return standby->take_over();
  }
  standby.reset();
  return relay(*session, settings, line);
}

}  // namespace
}  // namespace jobq::ssh

int main(int argc, char** argv) {
  // Statuses 1 and 2 must mean that the remote line gave them.
  int status = jobq::protocol::ssh_failed;
  jobq::run_program(argc, argv, [&](std::span<const std::string> words) {
    return status = jobq::run_command(jobq::ssh::syntax(), words, jobq::ssh::run);
  });
  return status;
}
