#include "queue/protocol/queue_address.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"

namespace jobq::protocol {
namespace {

constexpr std::string_view scheme = "ssh://";

/// Never `jq`, which may be the JSON processor. The last place suits a shared home folder.
std::string places_of_jobq(const std::string& named) {
  if (!named.empty()) {
    return named.starts_with("~/") ? sh_path(named) : sh_word(named);
  }
  return R"(jobq "$HOME"/.local/bin/jobq "$HOME"/bin/jobq /usr/local/bin/jobq )" +
         sh_word((bin_folder() / "jobq").string());
}

void read_address(QueueAddress& address) {
  const std::string rest = address.text.substr(scheme.size());
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  address.target = parse_ssh_target(rest.substr(0, slash));
  address.path = rest.substr(slash);
  if (address.path == "/") {
    address.path.clear();
  } else if (address.path.starts_with("/~/")) {
    address.path.erase(0, 1);
  }
  if (address.path.ends_with('/') || address.path == "/~") {
    throw UsageError("its path must name the queue's file, not a folder");
  }
}

}  // namespace

std::optional<QueueAddress> QueueAddress::choose(std::string_view option,
                                                 const Environment& environment) {
  QueueAddress address;
  address.text = option.empty() ? value_of(environment, "JQ_QUEUE") : std::string(option);
  if (!address.text.starts_with(scheme)) {
    return std::nullopt;
  }
  try {
    read_address(address);
  } catch (const UsageError& error) {
    throw UsageError("cannot read " + quote(address.text) +
                     " as ssh://[USER@]HOST[:PORT][/PATH]: " + error.what());
  }
  address.target.config = value_of(environment, "JQ_SSH_CONFIG");
  address.target.transport = value_of(environment, "JQ_SSH_TRANSPORT");
  address.program = value_of(environment, "JQ_SSH_JOBQ");
  return address;
}

std::vector<std::string> QueueAddress::jq(const std::vector<std::string>& words) const {
  std::string arguments = path.empty() ? "" : " --queue " + sh_path(path);
  for (const std::string& word : words) {
    arguments += " " + sh_word(word);
  }
  const std::string not_found =
      program.empty() ? "cannot find jobq on " + target.host +
                            "; install it in ~/.local there, or set JQ_SSH_JOBQ to its path there"
                      : "cannot find " + quote(program) + " on " + target.host +
                            "; set JQ_SSH_JOBQ to the path of the program jobq there";
  // A start-up file that several hosts share may point JQ_QUEUE at this very address.
  const std::string script =
      "case ${JQ_QUEUE-} in *://*) unset JQ_QUEUE;; esac; for jobq in " + places_of_jobq(program) +
      R"(; do jobq=$(command -v "$jobq") && test -f "$jobq" && exec "$jobq")" + arguments +
      R"(; done; printf '%s\n' )" + sh_word("jq: error: " + not_found) + " >&2; exit " +
      std::to_string(jobq_not_found);

  std::vector<std::string> command = remote_shell(target);
  command.push_back(login_line(script));
  return command;
}

}  // namespace jobq::protocol
