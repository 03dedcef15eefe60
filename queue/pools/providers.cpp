#include "queue/pools/providers.hpp"

#include <format>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {

Provider provider_of(const PoolSpec& pool) {
  if (const std::optional<Provider> provider = from_name<Provider>(pool.provider)) {
    return *provider;
  }
  const std::string all = join({names_of<Provider>.begin(), names_of<Provider>.end()}, ", ");
  throw UsageError(pool.provider.empty() ? "a pool needs --provider, which is one of " + all
                                         : std::format("there is no provider {}; choose one of {}",
                                                       quote(pool.provider), all));
}

bool is_rented(const PoolSpec& pool) {
  return provider_of(pool) == Provider::vast || provider_of(pool) == Provider::runpod;
}

bool has_standing_hosts(const PoolSpec& pool) {
  return provider_of(pool) == Provider::ssh;
}

bool is_dial_in(const PoolSpec& pool) {
  return has_standing_hosts(pool) && pool.ssh.hosts.empty();
}

Environment without_account_keys(Environment environment) {
  for (const char* name : account_key_variables) {
    environment.erase(name);
  }
  return environment;
}

std::string format_dollars(double dollars) {
  return dollars > 0 && dollars < 0.01 ? std::format("${:.4f}", dollars)
                                       : std::format("${:.2f}", dollars);
}

}  // namespace jobq
