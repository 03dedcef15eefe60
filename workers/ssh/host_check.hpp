#pragma once

#include "base/errors.hpp"
#include "workers/ssh/session.hpp"
#include "workers/ssh/settings.hpp"

namespace jobq::ssh {

/// Nothing may try that host in another way.
class HostKeyRefused : public UserError {
 public:
  using UserError::UserError;
};

/// Whether a `@cert-authority` vouches for the host. libssh2 cannot check a host's certificate.
bool has_authority(const Settings& settings);

/// Shakes hands, and throws HostKeyRefused unless the host proves to be the one on record.
void verify_host(Session& session, const Settings& settings);

}  // namespace jobq::ssh
