#include "workers/host/gpu_turns.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace jobq::workers {

bool Standing::is_current(Instant now) const {
  return is_alive && std::chrono::abs(now - at) <= lifetime;
}

void Standing::advance_to(Instant now) {
  const std::chrono::duration<double> elapsed = std::max(now - at, Millis(0));
  const double left = std::exp2(-(elapsed / half_life));
  use = use * left + (is_alive ? static_cast<double>(held.size()) * (1 - left) : 0);
  inherited_use *= left;
  at = now;
}

std::map<std::string, uid_t> kept_for_others(const Standing& own, std::vector<Standing> others,
                                             Instant now) {
  std::vector<Standing> line = std::move(others);
  line.push_back(own);
  std::map<uid_t, double> use_of_user;
  for (Standing& standing : line) {
    if (!standing.is_current(now)) {
      standing.wanted.clear();
    }
    standing.advance_to(now);
    use_of_user[standing.user] += standing.use + standing.inherited_use;
  }
  std::ranges::sort(line, {}, [&](const Standing& standing) {
    return std::tie(use_of_user.at(standing.user), standing.use, standing.worker);
  });

  std::map<std::string, uid_t> kept;
  for (auto ahead = line.begin(); ahead->worker != own.worker; ++ahead) {
    for (const std::string& device : ahead->wanted) {
      kept.emplace(device, ahead->user);
    }
  }
  return kept;
}

}  // namespace jobq::workers
