#include "provisioners/providers/cloud/login.hpp"

#include <fcntl.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/protocol/remote_shell.hpp"
#include "workers/link/child_process.hpp"

namespace jobq::provisioners {
namespace {

/// A login gets none of the image's variables, such as the PATH to its Python, so the start script
/// saves them. The file also shows that the watchdog runs: no worker starts without one.
constexpr const char* prelude =
    "test -r ~/.jobq-environment || { echo 'its start script has not run yet' >&2; exit 255; }; "
    ". ~/.jobq-environment;";

/// As the value of an SSH option, where a space divides and `%` expands.
std::string option_path(const fs::path& path) {
  std::string value = "\"";
  for (const char letter : path.string()) {
    if (letter == '%') {
      value += '%';
    } else if (letter == '"' || letter == '\\') {
      value += '\\';
    }
    value += letter;
  }
  return value + '"';
}

}  // namespace

Login::Login(const ProvisionerContext& context)
    : folder_(context.folder),
      transport_(context.pool.ssh.transport),
      environment_({{"PATH", value_of(context.environment, "PATH")}}) {}

std::string Login::public_key() const {
  const fs::path pair = folder_ / "key";
  if (!fs::exists(pair)) {
    // Made aside, so that a kill leaves both halves or neither.
    const fs::path aside = folder_ / "key.new";
    remove_tree(aside);
    create_folders_durably(aside, 0700);
    workers::ChildProcess keygen(
        {"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "jobq", "-f", aside / "id_ed25519"},
        File::open("/dev/null", O_RDWR), environment_);
    if (keygen.wait(std::chrono::minutes(1)) != 0) {
      throw UserError("cannot make the pool's SSH key: " + keygen.complaint());
    }
    sync_tree(aside);
    fs::rename(aside, pair);
    sync_path(folder_);
  }
  return std::string(trim(File::open(pair / "id_ed25519.pub", O_RDONLY).read_rest()));
}

std::optional<Access> Login::access(const std::string& instance, const std::string& host,
                                    std::optional<double> port) const {
  if (host.empty() || !port || *port < 1 || *port > 65535) {
    return std::nullopt;
  }
  // If it could not write the pin, ssh would only warn, and trust any key next time.
  create_folders_durably(pin(instance).parent_path(), 0700);
  std::vector<std::string> shell = protocol::remote_shell(
      {.host = host,
       .user = "root",
       .port = static_cast<int>(*port),
       .config = "/dev/null",
       .options = {"IdentityFile=" + option_path(folder_ / "key/id_ed25519"), "IdentitiesOnly=yes",
                   "IdentityAgent=none", "PreferredAuthentications=publickey", "ForwardAgent=no",
                   "UserKnownHostsFile=" + option_path(pin(instance)),
                   "GlobalKnownHostsFile=/dev/null", "HostKeyAlias=instance-" + instance,
                   "StrictHostKeyChecking=accept-new", "UpdateHostKeys=no", "CheckHostIP=no"},
       .transport = transport_});
  // Both transports join the words that follow the host into one line.
  shell.emplace_back(prelude);
  return Access{.shell = std::move(shell)};
}

bool Login::has_reached(const std::string& instance) const {
  return fs::exists(pin(instance));
}

void Login::unpin(const std::string& instance) const {
  if (has_reached(instance)) {
    replace_file(pin(instance), "");
  }
}

void Login::forget(const std::string& instance) const {
  fs::remove(pin(instance));
}

fs::path Login::pin(const std::string& instance) const {
  return folder_ / "host-keys" / instance;
}

}  // namespace jobq::provisioners
