#include "clients/cli/service/service.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <format>

#include "base/capture.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"
#include "clients/cli/service/unit_file.hpp"

namespace jobq::cli {
namespace {

std::string unit_name(std::string name) {
  if (name.ends_with(".service")) {
    name.resize(name.rfind('.'));
  }
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (name.empty() || name.size() > 200 || !std::ranges::all_of(name, is_allowed) ||
      name.starts_with('-') || name.starts_with('.')) {
    throw UsageError(std::format(
        "{} cannot name a unit; use letters, digits and dashes, as in --name jq-worker-gpu",
        quote(name)));
  }
  return name + ".service";
}

}  // namespace

Service::Service(const std::string& name, bool is_system, const Environment& environment)
    : unit_(unit_name(name)),
      is_system_(is_system),
      file_((is_system ? "/etc/systemd/system" : config_folder(environment) / "systemd/user") /
            unit_) {}

std::string Service::log_command() const {
  return std::format("journalctl {} {}", is_system_ ? "--unit" : "--user-unit", unit_);
}

bool Service::is_active() const {
  return capture(systemctl_line({"is-active", unit_}), std::chrono::minutes(1)).succeeded;
}

void Service::install(const std::string& text) const {
  const bool is_new = installed_text() != text;
  require_manager();
  create_folders_durably(file_.parent_path());
  replace_file(file_, text);
  const std::string next_step = std::format("see '{}'", log_command());
  systemctl({"enable", "--no-reload", unit_}, next_step);
  systemctl({"daemon-reload"}, next_step);
  systemctl({is_new ? "restart" : "start", unit_}, next_step);
}

bool Service::uninstall() const {
  if (!installed_text()) {
    return false;
  }
  require_manager();
  const std::string next_step = std::format("see '{}'", log_command());
  systemctl({"disable", "--no-reload", "--now", unit_}, next_step);
  fs::remove(file_);
  systemctl({"daemon-reload"}, next_step);
  return true;
}

std::optional<std::string> Service::installed_text() const {
  std::optional<std::string> text = read_file(file_);
  if (text && !is_our_unit_file(*text)) {
    throw UserError(std::format(
        "{} was not written by jobq; move it away, or choose another --name", file_.string()));
  }
  return text;
}

void Service::require_manager() const {
  if (is_system_ && ::geteuid() != 0) {
    throw UserError("a system unit needs root; use sudo, or leave out --system");
  }
  const std::string otherwise = "without systemd, use 'nohup jq-worker &' or 'nohup jq pool run &'";
  systemctl(
      {"show", "--property=Version"},
      is_system_
          ? otherwise
          : "log in as this user directly (not through su or sudo), or use --system; " + otherwise);
}

std::vector<std::string> Service::systemctl_line(std::vector<std::string> words) const {
  words.insert(words.begin(), {"systemctl", is_system_ ? "--system" : "--user"});
  return words;
}

void Service::systemctl(const std::vector<std::string>& words, const std::string& next_step) const {
  const std::vector<std::string> command = systemctl_line(words);
  // Stopping takes as long as the tasks' grace, and systemd has its own time-outs.
  if (const Captured done = capture(command, std::chrono::days(1)); !done.succeeded) {
    throw UserError(
        std::format("'{}' failed: {}\n{}", join(command, " "), done.complaint, next_step));
  }
}

}  // namespace jobq::cli
