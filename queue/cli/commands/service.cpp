#include "queue/cli/service/service.hpp"

#include <pwd.h>
#include <unistd.h>

#include <format>

#include "queue/cli/command_table.hpp"
#include "queue/cli/service/unit_file.hpp"
#include "queue/files/capture.hpp"
#include "queue/files/installation.hpp"
#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"
#include "queue/terminal/console.hpp"
#include "queue/wire/queue_address.hpp"

namespace jobq {
namespace {

std::string own_account() {
  const passwd* user = ::getpwuid(::geteuid());
  return user ? user->pw_name : std::to_string(::geteuid());
}

std::string system_account(const Arguments& arguments, const Environment& environment) {
  const std::string account =
      arguments.has("run-as") ? arguments.text("run-as") : value_of(environment, "SUDO_USER");
  if (!account.empty() && ::getpwnam(account.c_str()) == nullptr) {
    throw UsageError(std::format("there is no account {}; name the queue's owner with --run-as",
                                 quote(account)));
  }
  return account.empty() ? own_account() : account;
}

/// The value of `--queue` among the worker's options; empty if there is none.
std::string queue_among(const std::vector<std::string>& options) {
  for (auto word = options.begin(); word != options.end(); ++word) {
    if (word->starts_with("--queue=")) {
      return word->substr(word->find('=') + 1);
    }
    if (*word == "--queue" && word + 1 != options.end()) {
      return *(word + 1);
    }
  }
  return "";
}

std::optional<QueueAddress> address_of_queue(const Arguments& arguments, const Context& context) {
  const std::string workers_own = queue_among(arguments.operands);
  std::optional<QueueAddress> address = QueueAddress::choose(
      workers_own.empty() ? arguments.text("queue") : workers_own, context.environment());
  if (address && !address->target.config.empty() && address->target.config != "none") {
    address->target.config = fs::absolute(address->target.config);
  }
  return address;
}

void lead_to(const QueueAddress& address, WorkerUnit& unit) {
  unit.needs_network = true;
  for (const auto& [name, value] : {std::pair{"JQ_SSH_CONFIG", address.target.config},
                                    {"JQ_SSH_TRANSPORT", address.target.transport},
                                    {"JQ_SSH_JOBQ", address.program}}) {
    if (!value.empty()) {
      unit.environment[name] = value;
    }
  }
}

/// Only a warning: the host may be asleep, and systemd may have an agent of its own.
void check_login(const QueueAddress& address) {
  std::vector<std::string> command = address.jq({"version"});
  command.insert(command.begin(), {"env", "-u", "SSH_AUTH_SOCK"});
  if (const Captured done = capture(command, std::chrono::minutes(1)); !done.succeeded) {
    warn(
        std::format("without this login's SSH agent, which a unit does not get, {} cannot be "
                    "reached:\n{}",
                    address.text, done.complaint));
  }
}

/// Under sudo, the default queue is root's and not the one that is meant.
bool means_accounts_default_queue(const WorkerUnit& unit, const Context& context) {
  Environment plain = context.environment();
  plain.erase("JQ_QUEUE");
  return !unit.account.empty() && unit.account != own_account() &&
         context.paths().database() == QueuePaths::choose("", plain).database();
}

WorkerUnit describe_unit(const Arguments& arguments, const Context& context) {
  WorkerUnit unit{.program = bin_folder() / "jq-worker",
                  .arguments = {arguments.operands.begin() + 1, arguments.operands.end()}};
  if (!unit.arguments.empty()) {
    unit.folder = fs::current_path();
  }
  if (arguments.has("system")) {
    unit.account = system_account(arguments, context.environment());
  }
  const std::optional<QueueAddress> address = address_of_queue(arguments, context);
  if (queue_among(unit.arguments).empty() &&
      (address || !means_accounts_default_queue(unit, context))) {
    unit.arguments.insert(
        unit.arguments.begin(),
        {"--queue", address ? address->text : context.paths().database().string()});
  }
  if (address) {
    lead_to(*address, unit);
  }
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "JQ_GPU_BUSY_AT", "JQ_LOCK_DIR"}) {
    if (context.environment().contains(name)) {
      unit.environment[name] = value_of(context.environment(), name);
    }
  }
  return unit;
}

/// Here the user sees the complaint, which under systemd would go to the journal.
void check_worker_options(const WorkerUnit& unit) {
  std::vector<std::string> command{unit.program, "--describe"};
  command.insert(command.end(), unit.arguments.begin(), unit.arguments.end());
  if (const Captured done = capture(command, std::chrono::minutes(1)); !done.succeeded) {
    throw UsageError("the worker would not start, so nothing was installed:\n" + done.complaint);
  }
}

void install(const Service& service, const Arguments& arguments, const Context& context) {
  const WorkerUnit unit = describe_unit(arguments, context);
  const std::string text = unit_file_text(unit);
  if (arguments.has("print")) {
    print(text);
    return;
  }
  check_worker_options(unit);
  if (const auto address = address_of_queue(arguments, context);
      address && (unit.account.empty() || unit.account == own_account())) {
    check_login(*address);
  }
  service.install(text);
  note(std::format("the worker is running from {}; '{}' shows its log", service.file().string(),
                   service.log_command()));
  if (!arguments.has("system") && !fs::exists("/var/lib/systemd/linger/" + own_account())) {
    note("it stops when you log out; 'loginctl enable-linger' keeps it running, from boot on");
  }
}

void uninstall(const Service& service, const Arguments& arguments) {
  if (arguments.operands.size() > 1 || arguments.has("print") || arguments.has("run-as")) {
    throw UsageError("'service uninstall' takes only --system and --name");
  }
  note(service.uninstall()
           ? std::format("stopped and removed {}; the queue is as it was", service.unit())
           : std::format("nothing to remove: there is no {}", service.file().string()));
}

int service(const Arguments& arguments, Context& context) {
  if (arguments.has("run-as") && !arguments.has("system")) {
    throw UsageError("--run-as needs --system; a user unit runs as you");
  }
  const Service chosen(arguments.has("name") ? arguments.text("name") : "jq-worker",
                       arguments.has("system"), context.environment());
  const std::string& action = arguments.operands[0];
  if (action == "install") {
    install(chosen, arguments, context);
  } else if (action == "uninstall") {
    uninstall(chosen, arguments);
  } else {
    throw UsageError(std::format("unknown action {}; use install or uninstall", quote(action)));
  }
  return 0;
}

}  // namespace

Command service_command() {
  return {
      .syntax = {.name = "service",
                 .summary = "run a worker under systemd",
                 .details = "'install' writes a unit, enables it and starts it. Run it again to "
                            "change the worker's options.\n"
                            "Stopping the unit lets tasks checkpoint, and requeues them with no "
                            "retry used.",
                 .operands = {.usage = "install|uninstall [-- WORKER-OPTION...]",
                              .least = 1,
                              .most = any_number,
                              .suggestions = {"install", "uninstall"}},
                 .options = {{.name = "system", .help = "a system unit, in place of a user unit"},
                             {.name = "run-as",
                              .value = "USER",
                              .help = "the account of a system unit (default: who called sudo)"},
                             {.name = "name",
                              .value = "NAME",
                              .help = "the unit's name, to have several (default: jq-worker)"},
                             {.name = "print", .help = "print the unit, and change nothing"}},
                 .examples = {{"jq service install", "Keep a worker running"},
                              {"jq service install -- --devices 0,1", "On two of the GPUs"},
                              {"jq service install --queue ssh://head", "For another host's queue"},
                              {"jq service install --system --print", "See the system unit"}}},
      .run = service};
}

}  // namespace jobq
