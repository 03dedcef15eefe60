#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::provisioners {

/// Where a vendor's own tools look for the key, in order.
struct KeyPlaces {
  std::string variable;
  /// The key of a two-factor login, which lasts only a while.
  fs::path session_file;
  /// One that ends in `.toml` holds settings. Any other holds the key alone.
  std::vector<fs::path> files;
};

struct AccountKey {
  /// Never show it.
  std::string secret;
  /// The variable or the file, for messages.
  std::string source;
  bool is_session = false;
};

/// It passes over a session whose key is `expired`. Throws UserError if there is none.
AccountKey find_account_key(const KeyPlaces& places, const Environment& environment,
                            const std::string& expired);

}  // namespace jobq::provisioners
