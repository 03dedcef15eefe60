#include "workers/ssh/settings.hpp"

#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <map>

#include <boost/container_hash/hash.hpp>

#include "base/capture.hpp"
#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/processes.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"

namespace jobq::ssh {
namespace {

using Words = std::vector<std::string>;

// Variables are read one at a time: a copy of them all would outlive `forget_environment`.
std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value ? value : "";
}

struct Account {
  std::string name = variable("USER");
  std::string home = variable("HOME");

  Account() {
    if (const passwd* entry = ::getpwuid(::getuid())) {
      name = entry->pw_name;
      home = entry->pw_dir;
    }
  }
};

/// Lines of `keyword value` or `Keyword=value`. As in ssh_config, the first value counts.
class Keywords {
 public:
  explicit Keywords(const Words& lines) {
    for (const std::string& line : lines) {
      const std::size_t end = std::min(line.find_first_of(" ="), line.size());
      std::string value = line.substr(std::min(line.find_first_not_of(" =", end), line.size()));
      if (value.starts_with('"') && value.find('"', 1) == value.size() - 1) {
        value = value.substr(1, value.size() - 2);
      }
      values_[lowercase(line.substr(0, end))].push_back(value);
    }
  }

  [[nodiscard]] Words all(const std::string& keyword) const {
    const auto found = values_.find(keyword);
    return found == values_.end() ? Words{} : found->second;
  }

  /// Empty if it is unset or `none`.
  [[nodiscard]] std::string text(const std::string& keyword) const {
    const Words values = all(keyword);
    return values.empty() || values.front() == "none" ? "" : values.front();
  }

  [[nodiscard]] std::int64_t positive(const std::string& keyword, std::int64_t otherwise) const {
    const std::int64_t number = read_integer(text(keyword)).value_or(0);
    return number > 0 ? number : otherwise;
  }

  [[nodiscard]] bool is_set(const std::string& keyword) const {
    const std::string value = text(keyword);
    return !value.empty() && value != "no" && value != "false";
  }

  [[nodiscard]] std::size_t hash() const { return boost::hash_value(values_); }

 private:
  std::map<std::string, Words> values_;
};

Keywords ask_openssh(const protocol::SshTarget& target) {
  Words command = protocol::ssh_options(target);
  command.insert(command.begin(), {"ssh", "-G", "-T"});
  command.insert(command.end(), {"--", target.host});
  const Captured answer = capture(command, std::chrono::seconds(30));
  if (!answer.succeeded) {
    throw UserError("cannot read the SSH configuration: " + answer.complaint);
  }
  return Keywords(nonempty_parts(answer.output, '\n'));
}

Keywords assume_defaults(const protocol::SshTarget& target, const Account& account) {
  if (!target.config.empty() && target.config != "none" && target.config != "/dev/null") {
    throw UserError("it takes the program ssh to read " + quote(target.config) +
                    "; install OpenSSH's client");
  }
  Words lines;
  if (!target.user.empty()) {
    lines.push_back("user " + target.user);
  }
  if (target.port) {
    lines.push_back("port " + std::to_string(*target.port));
  }
  lines.insert(lines.end(), target.options.begin(), target.options.end());
  if (Keywords(lines).all("identityfile").empty()) {
    for (const char* kind : {"rsa", "ecdsa", "ed25519"}) {
      lines.push_back(std::string("identityfile ~/.ssh/id_") + kind);
    }
  }
  lines.insert(lines.end(), {"hostname " + target.host, "user " + account.name,
                             "userknownhostsfile ~/.ssh/known_hosts",
                             "globalknownhostsfile /etc/ssh/ssh_known_hosts"});
  return Keywords(lines);
}

class Expander {
 public:
  Expander(const Settings& settings, const Account& account)
      : tokens_{{'%', "%"},
                {'d', account.home},
                {'h', settings.host},
                {'i', std::to_string(::getuid())},
                {'k', settings.host_key_alias.empty() ? settings.name : settings.host_key_alias},
                {'L', split(host_name(), '.').front()},
                {'l', host_name()},
                {'n', settings.name},
                {'p', std::to_string(settings.port)},
                {'r', settings.user},
                {'u', account.name}} {}

  [[nodiscard]] std::string tokens(std::string_view text) const {
    std::string expanded;
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '%' && at + 1 < text.size() && tokens_.contains(text[at + 1])) {
        expanded += tokens_.at(text[++at]);
      } else {
        expanded += text[at];
      }
    }
    return expanded;
  }

  [[nodiscard]] fs::path path(const std::string& text) const {
    std::string expanded = tokens(text.starts_with("~/") ? "%d" + text.substr(1) : text);
    for (std::size_t at = 0; (at = expanded.find("${", at)) != std::string::npos;) {
      const std::size_t end = std::min(expanded.find('}', at), expanded.size());
      const std::string value = variable(expanded.substr(at + 2, end - at - 2));
      expanded.replace(at, end + 1 - at, value);
      at += value.size();
    }
    return expanded;
  }

  [[nodiscard]] std::vector<fs::path> paths(const Words& texts) const {
    std::vector<fs::path> expanded(texts.size());
    std::ranges::transform(texts, expanded.begin(), [&](const auto& text) { return path(text); });
    return expanded;
  }

 private:
  std::map<char, std::string> tokens_;
};

/// `ssh -G` joins them with spaces, and does not quote a space within one.
Words split_paths(std::string_view line) {
  Words paths;
  for (const std::string& word : nonempty_parts(line, ' ')) {
    if (paths.empty() || word.find_first_of("/~%") == 0) {
      paths.push_back(word);
    } else {
      paths.back() += " " + word;
    }
  }
  return paths;
}

/// libssh2 has no way through a jump host, so `ssh` makes the tunnel, as it would for itself.
Words jump_command(const std::string& hops, const protocol::SshTarget& target,
                   const Settings& settings) {
  Words command{"ssh", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR", "-W"};
  command.push_back("[" + settings.host + "]:" + std::to_string(settings.port));
  const std::size_t comma = hops.rfind(',');
  if (comma != std::string::npos) {
    command.insert(command.end(), {"-J", hops.substr(0, comma)});
  }
  protocol::SshTarget last = protocol::parse_ssh_target(hops.substr(comma + 1));
  last.config = target.config;
  std::ranges::copy(protocol::ssh_options(last), std::back_inserter(command));
  command.insert(command.end(), {"--", last.host});
  return command;
}

std::string agent_socket(const Keywords& keywords, const Expander& expand) {
  const std::string named = keywords.text("identityagent");
  if (keywords.all("identityagent").empty() || named == "SSH_AUTH_SOCK") {
    return variable("SSH_AUTH_SOCK");
  }
  const bool is_variable = named.starts_with('$') && !named.starts_with("${");
  return is_variable ? variable(named.substr(1)) : expand.path(named).string();
}

int address_family(const std::string& name) {
  if (name == "inet") {
    return AF_INET;
  }
  return name == "inet6" ? AF_INET6 : AF_UNSPEC;
}

std::string openssh_keyword(const Keywords& keywords) {
  for (const char* keyword :
       {"BindAddress", "BindInterface", "GSSAPIKeyExchange", "KnownHostsCommand",
        "NoHostAuthenticationForLocalhost", "PKCS11Provider", "ProxyUseFdpass", "RevokedHostKeys",
        "VerifyHostKeyDNS"}) {
    if (keywords.is_set(lowercase(keyword))) {
      return keyword;
    }
  }
  return "";
}

Words other_methods(const Keywords& keywords) {
  Words methods;
  if (keywords.is_set("gssapiauthentication")) {
    methods.emplace_back("gssapi-with-mic");
  }
  if (keywords.is_set("hostbasedauthentication")) {
    methods.emplace_back("hostbased");
  }
  return methods;
}

Words openssh_command(protocol::SshTarget target, const Settings& settings) {
  // Under `StrictHostKeyChecking no`, ssh would log in to a host whose key has changed.
  target.options.insert(
      target.options.begin(),
      {std::format("StrictHostKeyChecking={}", settings.accepts_new_hosts ? "accept-new" : "yes"),
       std::format("ConnectTimeout={}", settings.connect_timeout / std::chrono::seconds(1)),
       std::format("ServerAliveInterval={}", settings.alive_interval / std::chrono::seconds(1)),
       std::format("ServerAliveCountMax={}", settings.alive_count)});
  target.transport = "openssh";
  target.may_share_connection = true;  // It is the only way to a host that asks for a code.
  return protocol::remote_shell(std::move(target));
}

/// Named after the whole configuration, so that any change gives libssh2 another try.
fs::path openssh_note(const Keywords& keywords) {
  const fs::path cache =
      cache_folder({{"HOME", variable("HOME")}, {"XDG_CACHE_HOME", variable("XDG_CACHE_HOME")}});
  return cache.empty() ? cache : cache / std::format("jobq/needs-openssh/{:016x}", keywords.hash());
}

}  // namespace

Settings settings_for(const protocol::SshTarget& target) {
  const Account account;
  const bool has_openssh = find_program("ssh", current_environment()).has_value();
  const Keywords keywords = has_openssh ? ask_openssh(target) : assume_defaults(target, account);
  const std::string strict = keywords.text("stricthostkeychecking");
  Settings settings{
      .name = target.host,
      .by_hand = "ssh",
      .host = keywords.text("hostname"),
      .port = static_cast<int>(keywords.positive("port", 22)),
      .address_family = address_family(keywords.text("addressfamily")),
      .connect_timeout = std::chrono::seconds(keywords.positive("connecttimeout", 20)),
      .alive_interval = std::chrono::seconds(keywords.positive("serveraliveinterval", 15)),
      .alive_count = keywords.positive("serveralivecountmax", 3),
      .host_key_alias = keywords.text("hostkeyalias"),
      .accepts_new_hosts =
          strict == "accept-new" || strict == "false" || strict == "no" || strict == "off",
      .hashes_new_hosts = keywords.text("hashknownhosts") == "yes",
      .user = keywords.text("user"),
      .identities_only = keywords.text("identitiesonly") == "yes",
      .other_methods = other_methods(keywords),
      .openssh_keyword = openssh_keyword(keywords)};
  for (const std::string& word : protocol::ssh_options(target)) {
    settings.by_hand += " " + sh_word(word);
  }
  settings.by_hand += " " + target.host;

  const Expander expand(settings, account);
  settings.user_known_hosts = expand.paths(split_paths(keywords.text("userknownhostsfile")));
  settings.global_known_hosts = expand.paths(split_paths(keywords.text("globalknownhostsfile")));
  settings.identities = expand.paths(keywords.all("identityfile"));
  settings.certificates = expand.paths(keywords.all("certificatefile"));
  settings.agent = agent_socket(keywords, expand);
  if (has_openssh) {
    settings.openssh = openssh_command(target, settings);
    settings.openssh_note = openssh_note(keywords);
    settings.control_path = expand.path(keywords.text("controlpath"));
  }
  if (const std::string command = keywords.text("proxycommand"); !command.empty()) {
    const std::string shell = variable("SHELL");
    settings.proxy = {shell.empty() ? "/bin/sh" : shell, "-c", "exec " + expand.tokens(command)};
  } else if (const std::string hops = keywords.text("proxyjump"); !hops.empty()) {
    settings.proxy = jump_command(expand.tokens(hops), target, settings);
  }
  return settings;
}

}  // namespace jobq::ssh
