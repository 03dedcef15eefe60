#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.hpp"

// libssh2's own reader knows no wildcards, passes over `@revoked`, and stops at an odd line.

namespace jobq::ssh {

struct KnownKey {
  enum class Kind : std::uint8_t { host, revoked, authority };

  Kind kind = Kind::host;
  std::string key;
  fs::path file;
  int line = 0;
};

/// What `files` say about `name`, which is `host` or `[host]:port`. Those that cannot be read, and
/// lines that make no sense, are passed over.
std::vector<KnownKey> known_keys(const std::vector<fs::path>& files, const std::string& name);

/// Throws std::system_error.
void add_known_key(const fs::path& file, const std::string& name, const std::string& key,
                   bool hashed);

}  // namespace jobq::ssh
