#pragma once

#include <string>
#include <string_view>
#include <vector>

// Keys as OpenSSH writes them. A public key is held as its bytes on the wire.

namespace jobq::ssh {

std::string to_base64(std::string_view bytes);

/// Skips white space. Empty if `text` is not base64.
std::string from_base64(std::string_view text);

/// The words of a line of known_hosts or of a `.pub` file.
std::vector<std::string> fields_of(std::string line);

/// Such as "ssh-ed25519".
std::string type_of_key(std::string_view key);

/// As `ssh-keygen -l` shows it.
std::string fingerprint(std::string_view key);

struct KeyFile {
  /// Empty if the file does not give it away.
  std::string public_key;
  bool is_private = false;
  bool is_encrypted = false;
};

KeyFile read_key_text(std::string_view text);

}  // namespace jobq::ssh
