#include "clients/cli/service/unit_file.hpp"

#include <algorithm>
#include <format>

#include <boost/algorithm/string/replace.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::cli {
namespace {

constexpr std::string_view heading = "# Written by 'jq service install'.";

constexpr std::string_view supervision = R"(Type=notify
WatchdogSec=5min
Restart=on-failure
RestartSec=5s
# Exit status 2 is a wrong option, which a restart cannot mend.
RestartPreventExitStatus=2
# A task that is killed for its memory must not stop the unit.
OOMPolicy=continue
TasksMax=infinity
# NCCL locks memory for InfiniBand. A user unit gets as much as its manager may.
LimitMEMLOCK=infinity
)";

constexpr std::string_view worker_stopping =
    R"(# Only the worker gets SIGTERM. It lets its tasks checkpoint, and asks for the time that they need.
KillMode=mixed
TimeoutStopSec=2min
# Each task with a memory limit gets a cgroup.
Delegate=yes
)";

constexpr std::string_view pools_stopping =
    R"(# The workers of a local pool go on with their tasks, as those on other machines do.
KillMode=process
)";

bool is_control(unsigned char byte) {
  return byte < ' ' || byte == 0x7F;
}

std::string doubling(char special, const std::string& text) {
  return boost::replace_all_copy(text, std::string(1, special), std::string(2, special));
}

/// One word of a setting that takes several.
std::string word(const std::string& text) {
  const bool is_text = is_utf8(text);
  std::string escaped;
  for (const unsigned char byte : doubling('%', text)) {
    if (is_control(byte) || byte == '"' || byte == '\\' || (byte >= 0x80 && !is_text)) {
      escaped += std::format("\\x{:02x}", byte);
    } else {
      escaped += static_cast<char>(byte);
    }
  }
  const bool is_plain = !escaped.empty() && escaped.find_first_of(" '\\;") == std::string::npos;
  return is_plain ? escaped : '"' + escaped + '"';
}

bool is_plain_text(const std::string& text, std::string_view forbidden) {
  return std::ranges::none_of(text, is_control) && is_utf8(text) &&
         text.find_first_of(forbidden) == std::string::npos;
}

}  // namespace

std::string unit_file_text(const Unit& unit) {
  const bool is_system = !unit.account.empty();
  std::string text =
      std::format("{} Add to it with 'systemctl edit'.\n[Unit]\nDescription=jobq {}\n", heading,
                  unit.is_for_pools ? "pools" : "worker");
  if (is_system) {
    text += "After=remote-fs.target nss-user-lookup.target nvidia-persistenced.service\n";
  }
  if (unit.needs_network) {
    text += "Wants=network-online.target\nAfter=network-online.target\n";
  }

  text += "\n[Service]\nExecStart=";
  if (is_plain_text(unit.program, "\"'\\*?[")) {
    text += word(unit.program.string());
  } else {
    // systemd takes any bytes in an argument, but not in the program's path.
    text += R"(/bin/sh -c 'exec "$$0" "$$@"' )" + word(doubling('$', unit.program.string()));
  }
  for (const std::string& argument : unit.arguments) {
    text += ' ' + word(doubling('$', argument));
  }
  text += '\n';
  if (is_system) {
    text += "User=" + doubling('%', unit.account) + '\n';
  }
  if (!unit.folder.empty()) {
    if (!is_plain_text(unit.folder, "")) {
      throw UsageError("systemd cannot take the characters in " + quote(unit.folder.string()) +
                       "; run this from another folder");
    }
    // The dash lets the folder be gone, and the slash keeps a space or backslash at its end.
    text += "WorkingDirectory=-" + doubling('%', (unit.folder / "").string()) + '\n';
  }
  for (const auto& [name, value] : unit.environment) {
    text += "Environment=" + word(name + '=' + value) + '\n';
  }
  return std::format("{}{}{}\n[Install]\nWantedBy={}\n", text, supervision,
                     unit.is_for_pools ? pools_stopping : worker_stopping,
                     is_system ? "multi-user.target" : "default.target");
}

bool is_our_unit_file(std::string_view text) {
  return text.starts_with(heading);
}

}  // namespace jobq::cli
