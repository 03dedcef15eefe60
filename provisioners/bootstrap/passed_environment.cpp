#include "provisioners/bootstrap/passed_environment.hpp"

#include <algorithm>
#include <array>

namespace jobq::provisioners {

Environment login_environment(const Environment& own) {
  Environment passed;
  for (const char* name : {"HOME", "KRB5CCNAME", "KRB5_CONFIG", "LOGNAME", "PATH", "SHELL",
                           "SSH_AUTH_SOCK", "USER", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"}) {
    if (const auto variable = own.find(name); variable != own.end()) {
      passed.insert(*variable);
    }
  }
  return passed;
}

Environment local_worker_environment(Environment own) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"JOURNAL_STREAM", "JQ_QUEUE", "NOTIFY_SOCKET", "RUNPOD_", "VAST_", "WATCHDOG_"});
  std::erase_if(own, [&](const auto& variable) {
    return std::ranges::any_of(prefixes,
                               [&](auto prefix) { return variable.first.starts_with(prefix); });
  });
  return own;
}

}  // namespace jobq::provisioners
