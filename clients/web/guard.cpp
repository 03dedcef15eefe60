#include "clients/web/guard.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"

namespace jobq::web {
namespace {

std::string without_port(std::string_view host) {
  const std::size_t last = host.find_last_not_of("0123456789");
  return lowercase(last != std::string::npos && host[last] == ':' ? host.substr(0, last) : host);
}

/// The time that it takes does not tell how much of a guess was right.
bool equals_secret(std::string_view guess, std::string_view secret) {
  if (guess.size() != secret.size()) {
    return false;
  }
  volatile int difference = 0;
  for (std::size_t index = 0; index < secret.size(); ++index) {
    difference = difference | (guess[index] ^ secret[index]);
  }
  return difference == 0;
}

}  // namespace

Guard::Guard(const std::vector<std::string>& other_hosts) : token_(random_name() + random_name()) {
  for (const std::string& host : other_hosts) {
    const bool is_bare_ipv6 = !host.starts_with('[') && std::ranges::count(host, ':') > 1;
    hosts_.push_back(without_port(is_bare_ipv6 ? '[' + host + ']' : host));
  }
}

std::optional<std::string> Guard::objection(const HttpRequest& request) const {
  // Any site can point a name of its own at this address, and would then be the same origin.
  if (const std::string host = without_port(request.host); std::ranges::count(hosts_, host) == 0) {
    return "this dashboard does not go by the name " + quote(host) +
           "; use the address that 'jq web' printed, or start it with --allow-host NAME";
  }
  const std::string origin = lowercase(request.origin);
  const std::string own = "://" + lowercase(request.host);
  if (!origin.empty() && origin != "http" + own && origin != "https" + own) {
    return "this dashboard answers only its own pages, and not those of " + quote(request.origin);
  }
  return std::nullopt;
}

bool Guard::has_token(const HttpRequest& request) const {
  return equals_secret(request.authorization, "Bearer " + token_);
}

}  // namespace jobq::web
