#pragma once

#include <optional>
#include <string>

#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {

/// How a pool logs in to machines that strangers own: with a key pair of its own, and with nothing
/// of the user's SSH configuration, keys or agent. Each instance's host key is pinned at the first
/// contact, under the instance's name, since addresses are reused.
class Login {
 public:
  explicit Login(const ProvisionerContext& context);

  /// Makes the pair on first use. Throws UserError without `ssh-keygen`.
  [[nodiscard]] std::string public_key() const;

  /// Nullopt until the provider has given a proper address.
  [[nodiscard]] std::optional<Access> access(const std::string& instance, const std::string& host,
                                             std::optional<double> port) const;

  /// Whether it has ever answered, and so may hold results.
  [[nodiscard]] bool has_reached(const std::string& instance) const;

  /// Trusts the next host key that it shows.
  void unpin(const std::string& instance) const;
  void forget(const std::string& instance) const;

 private:
  [[nodiscard]] fs::path pin(const std::string& instance) const;

  fs::path folder_;
  std::string transport_;
  Environment environment_;
};

}  // namespace jobq::provisioners
