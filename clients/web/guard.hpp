#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clients/web/http.hpp"

namespace jobq::web {

/// Decides who may ask. It makes a new token, which a page's script sends as a header: a cookie
/// would also go to whatever another user of the machine serves on another port.
class Guard {
 public:
  /// Loopback's own names are always allowed.
  explicit Guard(const std::vector<std::string>& other_hosts);

  [[nodiscard]] const std::string& token() const { return token_; }

  /// Why a request may come from another site's page; nullopt if it cannot. The port is not
  /// checked, as a forward changes it.
  [[nodiscard]] std::optional<std::string> objection(const HttpRequest& request) const;

  [[nodiscard]] bool has_token(const HttpRequest& request) const;

 private:
  std::vector<std::string> hosts_{"localhost", "127.0.0.1", "[::1]"};
  std::string token_;
};

}  // namespace jobq::web
