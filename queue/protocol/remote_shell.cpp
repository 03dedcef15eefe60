#include "queue/protocol/remote_shell.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"

namespace jobq::protocol {
namespace {

bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

bool has_only(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char c) {
    return is_letter_or_digit(c) || punctuation.find(c) != std::string_view::npos;
  });
}

/// Names end up in options of `ssh`, and unquoted in the user's ProxyCommand.
void check_names(const SshTarget& target) {
  if (target.host.empty() || target.host.starts_with('-') || !has_only(target.host, "-_.:%+@")) {
    throw UsageError(quote(target.host) +
                     " is not a host; give a name, an address or an alias from ~/.ssh/config");
  }
  if (target.user.starts_with('-') || !has_only(target.user, "-_.+@\\")) {
    throw UsageError(quote(target.user) + " is not a user name");
  }
}

int parse_port(std::string_view text) {
  int port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  if (error != std::errc() || end != text.end() || port < 1 || port > 65535) {
    throw UsageError(quote(text) + " is not a port; give a number from 1 to 65535");
  }
  return port;
}

std::vector<std::string> transport_program(const std::string& transport) {
  if (transport.empty() || transport == "libssh2") {
    return {(bin_folder() / "jq-ssh").string()};
  }
  if (transport != "openssh") {
    throw UsageError(quote(transport) + " is not an SSH transport; use libssh2 or openssh");
  }
  // No terminal or escape character, and the agent, the display and tickets stay here.
  return {"ssh", "-T", "-a", "-x", "-k", "-e", "none"};
}

}  // namespace

std::vector<std::string> ssh_options(const SshTarget& target) {
  std::vector<std::string> words;
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) {
      words.insert(words.end(), {option, value});
    }
  };
  add("-F", target.config);
  add("-l", target.user);
  add("-p", target.port ? std::to_string(*target.port) : "");
  for (const std::string& option : target.options) {
    add("-o", option);
  }
  return words;
}

std::vector<std::string> remote_shell(SshTarget target) {
  check_names(target);
  if (target.transport == "openssh") {
    // The first value of an option counts, so the target's own come first.
    target.options.insert(
        target.options.end(),
        {target.may_share_connection ? "ControlMaster=no" : "ControlPath=none", "BatchMode=yes",
         "ClearAllForwardings=yes", "RemoteCommand=none", "PermitLocalCommand=no", "LogLevel=ERROR",
         "ConnectTimeout=20", "ServerAliveInterval=15", "ServerAliveCountMax=4"});
  }
  std::vector<std::string> command = transport_program(target.transport);
  std::ranges::copy(ssh_options(target), std::back_inserter(command));
  command.insert(command.end(), {"--", target.host});
  return command;
}

SshTarget parse_ssh_target(std::string_view text) {
  SshTarget target;
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    target.user = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  const bool is_bare_ipv6 = !text.starts_with('[') && std::ranges::count(text, ':') > 1;
  if (const std::size_t colon = text.rfind(':');
      colon != std::string_view::npos && !is_bare_ipv6 && !text.ends_with(']')) {
    target.port = parse_port(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  }
  target.host = text;
  check_names(target);
  return target;
}

std::string without_labels(std::string complaint) {
  for (const std::string_view label : {"jq-ssh: error: ", "jobq: error: ", "jq: error: "}) {
    if (const std::size_t at = complaint.find(label); at != std::string::npos) {
      complaint.erase(at, label.size());
    }
  }
  std::erase(complaint, '\r');
  return std::string(trim(complaint));
}

bool is_refused_login(std::string_view complaint) {
  return std::ranges::any_of(
      std::array{"cannot log in to ", "Permission denied (", "Too many authentication failures"},
      [&](const char* words) { return complaint.find(words) != std::string_view::npos; });
}

std::string login_line(std::string_view script) {
  // Even between single quotes, fish reads backslashes and tcsh reads `!` and ends at a newline.
  // So the script crosses the login shell with all such bytes in octal.
  std::string line = R"sh(exec sh -c 'eval "set --;$(printf %b "$1")"' sh ')sh";
  for (const char c : script) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte > '~' || c == '\'' || c == '\\' || c == '!') {
      const auto digit = [&](unsigned shift) { return "01234567"[(byte >> shift) % 8]; };
      line += {'\\', '0', digit(6), digit(3), digit(0)};
    } else {
      line += c;
    }
  }
  return line + "'";
}

}  // namespace jobq::protocol
