#include "clients/cli/service/service.hpp"

#include <pwd.h>
#include <unistd.h>

#include <format>

#include "base/capture.hpp"
#include "base/command_line/parse.hpp"
#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/service/unit_file.hpp"
#include "queue/model/account_keys.hpp"
#include "queue/protocol/queue_address.hpp"
#include "queue/storage/pool_files.hpp"

namespace jobq::cli {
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

std::optional<protocol::QueueAddress> address_of_queue(const Arguments& arguments,
                                                       const Context& context) {
  const std::string workers_own = queue_among(arguments.operands);
  std::optional<protocol::QueueAddress> address = protocol::QueueAddress::choose(
      workers_own.empty() ? arguments.text("queue") : workers_own, context.environment());
  if (address && !address->target.config.empty() && address->target.config != "none") {
    address->target.config = fs::absolute(address->target.config);
  }
  return address;
}

void lead_to(const protocol::QueueAddress& address, Unit& unit) {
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
void check_login(const protocol::QueueAddress& address) {
  std::vector<std::string> command = address.jq({"version"});
  command.insert(command.begin(), {"env", "-u", "SSH_AUTH_SOCK"});
  if (const Captured done = capture(command, std::chrono::minutes(1)); !done.succeeded) {
    warn(
        std::format("without this login's SSH agent, which a unit does not get, {} cannot be "
                    "reached:\n{}",
                    address.text, done.complaint));
  }
}

bool runs_as_caller(const Unit& unit) {
  return unit.account.empty() || unit.account == own_account();
}

/// Under sudo, the default queue is root's and not the one that is meant.
bool means_accounts_default_queue(const Unit& unit, const Context& context) {
  Environment plain = context.environment();
  plain.erase("JQ_QUEUE");
  return !runs_as_caller(unit) &&
         context.paths().database() == storage::QueuePaths::choose("", plain).database();
}

void keep_variables(std::initializer_list<const char*> names, const Context& context, Unit& unit) {
  for (const char* name : names) {
    if (context.environment().contains(name)) {
      unit.environment[name] = value_of(context.environment(), name);
    }
  }
}

void describe_worker(const Arguments& arguments, const Context& context, Unit& unit) {
  unit.program = bin_folder() / "jq-worker";
  unit.arguments = {arguments.operands.begin() + 1, arguments.operands.end()};
  if (!unit.arguments.empty()) {
    unit.folder = fs::current_path();
  }
  const std::optional<protocol::QueueAddress> address = address_of_queue(arguments, context);
  if (queue_among(unit.arguments).empty() &&
      (address || !means_accounts_default_queue(unit, context))) {
    unit.arguments.insert(
        unit.arguments.begin(),
        {"--queue", address ? address->text : context.paths().database().string()});
  }
  if (address) {
    lead_to(*address, unit);
  }
}

void describe_pools(const Arguments& arguments, const Context& context, Unit& unit) {
  if (arguments.operands.size() > 1) {
    throw UsageError("--pools takes no worker options; give them to 'jq pool add' or 'pool set'");
  }
  if (const auto address = address_of_queue(arguments, context)) {
    throw UsageError("pools are looked after from the queue's host; run this on " +
                     address->target.host);
  }
  unit.program = bin_folder() / "jobq";
  unit.arguments = {"pool", "run"};
  if (!means_accounts_default_queue(unit, context)) {
    unit.arguments.insert(unit.arguments.end(), {"--queue", context.paths().database()});
  }
  unit.needs_network = true;
  // A cluster's sbatch, or a ProxyCommand, is seldom on systemd's own PATH.
  keep_variables({"PATH", "SLURM_CONF"}, context, unit);
}

Unit describe_unit(const Arguments& arguments, const Context& context) {
  Unit unit{.is_for_pools = arguments.has("pools")};
  if (arguments.has("system")) {
    unit.account = system_account(arguments, context.environment());
  }
  (unit.is_for_pools ? describe_pools : describe_worker)(arguments, context, unit);
  keep_variables({"CUDA_VISIBLE_DEVICES", "JQ_GPU_BUSY_AT", "JQ_LOCK_DIR"}, context, unit);
  return unit;
}

// In these two the user sees the complaint, which under systemd would go to the journal.

void check_worker(const Unit& unit, const Arguments& arguments, const Context& context) {
  std::vector<std::string> command{unit.program, "--describe"};
  command.insert(command.end(), unit.arguments.begin(), unit.arguments.end());
  if (const Captured done = capture(command, std::chrono::minutes(1)); !done.succeeded) {
    throw UsageError("the worker would not start, so nothing was installed:\n" + done.complaint);
  }
  if (const auto address = address_of_queue(arguments, context); address && runs_as_caller(unit)) {
    check_login(*address);
  }
}

void check_reconciler(const Service& service, const Context& context) {
  if (storage::is_reconciler_running(context.paths()) && !service.is_active()) {
    throw UserError(
        "another 'jq pool run' is looking after this queue, so nothing was installed; stop it "
        "first, which leaves its machines and tasks running");
  }
  for (const char* key : account_key_variables) {
    if (context.environment().contains(key)) {
      warn(std::format("a unit is not given {}; keep the key in the provider's own file", key));
    }
  }
  if (context.environment().contains("SSH_AUTH_SOCK")) {
    note("a unit is not given this login's SSH agent, so hosts need a key without a passphrase");
  }
}

/// At an account's last logout, logind stops its user units. It also empties the account's part of
/// /dev/shm, which crashes data loaders and NCCL under a system unit too.
void outlast_logouts(const Unit& unit) {
  const std::string account = unit.account.empty() ? own_account() : unit.account;
  if (unit.account == "root" || fs::exists("/var/lib/systemd/linger/" + account)) {
    return;
  }
  if (capture({"loginctl", "--no-ask-password", "enable-linger", account}, std::chrono::minutes(1))
          .succeeded) {
    note(std::format(
        "{} now lingers, so a logout harms no task; 'loginctl disable-linger' undoes that",
        account));
  } else {
    warn(std::format(
        "tasks will be cut short when {0} logs out; run 'sudo loginctl enable-linger {0}'",
        account));
  }
}

/// A user unit can ask only the user's manager for more time, and process 1 does not wait for that.
void check_time_at_shutdown() {
  const std::string manager = std::format("user@{}.service", ::geteuid());
  const Captured shown =
      capture({"systemctl", "--system", "show", "--value", "--property=TimeoutStopUSec", manager},
              std::chrono::minutes(1));
  // Such as "5s", "1min 30s" or "infinity". The usual grace is a minute.
  const std::string time(trim(shown.output));
  if (shown.succeeded && time.ends_with('s') && time.find_first_of("mh") == std::string::npos) {
    warn(std::format(
        "at a reboot this host gives your tasks only {} to save; install with sudo and --system, "
        "or raise TimeoutStopSec with 'sudo systemctl edit {}'",
        time, manager));
  }
}

void install(const Service& service, const Arguments& arguments, const Context& context) {
  const Unit unit = describe_unit(arguments, context);
  const std::string text = unit_file_text(unit);
  if (arguments.has("print")) {
    print(text);
    return;
  }
  if (unit.is_for_pools) {
    check_reconciler(service, context);
  } else {
    check_worker(unit, arguments, context);
  }
  service.install(text);
  note(std::format("{} is running from {}; '{}' shows its log",
                   unit.is_for_pools ? "'jq pool run'" : "the worker", service.file().string(),
                   service.log_command()));
  outlast_logouts(unit);
  if (unit.account.empty() && !unit.is_for_pools) {
    check_time_at_shutdown();
  }
}

void uninstall(const Service& service, const Arguments& arguments) {
  if (arguments.operands.size() > 1 || arguments.has("print") || arguments.has("run-as")) {
    throw UsageError("'service uninstall' takes only --pools, --system and --name");
  }
  if (!service.uninstall()) {
    note(std::format("nothing to remove: there is no {}", service.file().string()));
    return;
  }
  note(std::format("stopped and removed {}; the queue is as it was", service.unit()));
  if (arguments.has("pools")) {
    note("machines go on, and rented ones are billed, until 'jq pool rm'; see 'jq pool list'");
  }
}

int service(const Arguments& arguments, Context& context) {
  if (arguments.has("run-as") && !arguments.has("system")) {
    throw UsageError("--run-as needs --system; a user unit runs as you");
  }
  const char* usual_name = arguments.has("pools") ? "jq-pool" : "jq-worker";
  const Service chosen(arguments.has("name") ? arguments.text("name") : usual_name,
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
                 .summary = "run a worker, or 'jq pool run', under systemd",
                 .details =
                     "'install' writes a unit, enables it and starts it. Run it again to "
                     "change the worker's options.\n"
                     "Stopping a worker's unit lets tasks checkpoint, and requeues them with no "
                     "retry used.",
                 .operands = {.usage = "install|uninstall [-- WORKER-OPTION...]",
                              .least = 1,
                              .most = any_number,
                              .suggestions = {"install", "uninstall"}},
                 .options = {{"pools", "", "a unit for 'jq pool run', in place of a worker"},
                             {"system", "", "a system unit, in place of a user unit"},
                             {"run-as", "USER",
                              "the account of a system unit (default: who called sudo)"},
                             {"name", "NAME",
                              "the unit's name, to have several (default: jq-worker or jq-pool)"},
                             {"print", "", "print the unit, and change nothing"}},
                 .examples = {{"jq service install", "Keep a worker running"},
                              {"jq service install -- --devices 0,1", "On two of the GPUs"},
                              {"jq service install --queue ssh://head", "For another host's queue"},
                              {"jq service install --pools", "Keep the pools looked after"},
                              {"jq service install --system --print", "See the system unit"}}},
      .run = service};
}

}  // namespace jobq::cli
