#include "provisioners/providers/slurm/commands.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "provisioners/bootstrap/passed_environment.hpp"
#include "provisioners/provisioner.hpp"
#include "workers/link/child_process.hpp"

namespace jobq::provisioners {
namespace {

constexpr Millis patience = std::chrono::seconds(90);
constexpr auto cluster_variables = {"SLURM_CONF", "SLURM_CONF_SERVER"};
constexpr auto default_variables = {"SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS",
                                    "SBATCH_RESERVATION"};

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  const std::string lower = lowercase(text);
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return lower.find(phrase) != std::string::npos; });
}

[[noreturn]] void throw_failure(const std::string& program, const std::string& complaint) {
  const std::string message = complaint.empty() ? program + " failed without a message" : complaint;
  if (mentions(message, {"node configuration is not available", "memory specification",
                         "more processors requested", "generic resource", "maxsubmit"})) {
    throw NoOfferError(message);
  }
  if (program != "sbatch" || complaint.empty() ||
      mentions(message, {"timed out", "unable to contact", "zero bytes", "connection",
                         "temporarily", "standby", "unexpected message"})) {
    throw ProviderError(message);
  }
  throw UserError(
      "Slurm refused the pool's allocation; check its partition, account, time limit "
      "and options: " +
      message);
}

/// Nullopt if it falls silent.
std::optional<std::string> converse(const File& socket, std::string_view input) {
  std::string output;
  while (true) {
    if (input.empty()) {
      ::shutdown(socket.descriptor(), SHUT_WR);
    }
    pollfd watched{.fd = socket.descriptor(),
                   .events = static_cast<short>(input.empty() ? POLLIN : POLLIN | POLLOUT)};
    if (TEMP_FAILURE_RETRY(::poll(&watched, 1, patience.count())) <= 0) {
      return std::nullopt;
    }
    if (watched.revents == POLLOUT) {
      const ssize_t count =
          ::send(watched.fd, input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      input.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
      continue;
    }
    std::array<char, 16384> buffer{};
    const ssize_t count = ::recv(watched.fd, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count <= 0) {
      return output;
    }
    output.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace

SlurmCommands::SlurmCommands(const Environment& own) : environment_(login_environment(own)) {
  for (const auto& names : {cluster_variables, default_variables}) {
    for (const char* name : names) {
      if (const auto variable = own.find(name); variable != own.end()) {
        environment_.insert(*variable);
      }
    }
  }
}

std::string SlurmCommands::run(const std::vector<std::string>& command,
                               std::string_view input) const {
  SocketPair sockets;
  workers::ChildProcess child(command, sockets.theirs, environment_);
  sockets.theirs = File();
  const std::optional<std::string> output = converse(sockets.ours, input);
  const std::optional<int> status = output ? child.wait(patience) : std::nullopt;
  if (!status) {
    throw ProviderError(
        std::format("{} gave no answer in {}", command.front(), format_duration(patience)));
  }
  if (*status != 0) {
    throw_failure(command.front(), child.complaint());
  }
  return *output;
}

std::vector<std::string> SlurmCommands::standing_alone(
    const std::vector<std::string>& command) const {
  std::vector<std::string> words{"env"};
  for (const char* name : cluster_variables) {
    if (environment_.contains(name)) {
      words.push_back(std::format("{}={}", name, value_of(environment_, name)));
    }
  }
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

}  // namespace jobq::provisioners
