#include "workers/ssh/known_hosts.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <array>

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/text.hpp"
#include "workers/ssh/key_text.hpp"

namespace jobq::ssh {
namespace {

std::string hashed_name(const std::string& name, const std::string& salt) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  ::HMAC(::EVP_sha1(), salt.data(), static_cast<int>(salt.size()),
         reinterpret_cast<const unsigned char*>(name.data()), name.size(), digest.data(), nullptr);
  return "|1|" + to_base64(salt) + "|" + to_base64(std::string(digest.begin(), digest.end()));
}

/// Only `*` and `?` are special: brackets go round a host that has a port.
bool matches_pattern(const std::string& pattern, const std::string& name) {
  const std::string escaped = join(split(pattern, '['), "\\[");
  return ::fnmatch(lowercase(escaped).c_str(), name.c_str(), 0) == 0;
}

bool matches(const std::string& hosts, const std::string& name) {
  if (hosts.starts_with("|1|")) {
    return hosts == hashed_name(name, from_base64(split(hosts, '|')[2]));
  }
  bool is_listed = false;
  for (const std::string& pattern : split(hosts, ',')) {
    if (pattern.starts_with('!') && matches_pattern(pattern.substr(1), name)) {
      return false;
    }
    is_listed = is_listed || matches_pattern(pattern, name);
  }
  return is_listed;
}

std::string text_of(const fs::path& file) {
  return ::access(file.c_str(), R_OK) == 0 ? read_file(file).value_or("") : "";
}

}  // namespace

std::vector<KnownKey> known_keys(const std::vector<fs::path>& files, const std::string& name) {
  using Kind = KnownKey::Kind;
  std::vector<KnownKey> found;
  for (const fs::path& file : files) {
    int number = 0;
    for (const std::string& line : split(text_of(file), '\n')) {
      ++number;
      std::vector<std::string> fields = fields_of(line);
      Kind kind = Kind::host;
      if (!fields.empty() && (fields[0] == "@revoked" || fields[0] == "@cert-authority")) {
        kind = fields[0] == "@revoked" ? Kind::revoked : Kind::authority;
        fields.erase(fields.begin());
      }
      if (fields.size() < 3 || fields[0].starts_with('#') || !matches(fields[0], name)) {
        continue;
      }
      if (const std::string key = from_base64(fields[2]); type_of_key(key) == fields[1]) {
        found.push_back({.kind = kind, .key = key, .file = file, .line = number});
      }
    }
  }
  return found;
}

void add_known_key(const fs::path& file, const std::string& name, const std::string& key,
                   bool hashed) {
  const std::string salt = (random_name() + random_name()).substr(0, SHA_DIGEST_LENGTH);
  const std::string before = text_of(file);
  create_folders_durably(fs::absolute(file).parent_path(), 0700);
  // One write, as other connections may be adding theirs.
  File::open(file, O_WRONLY | O_CREAT | O_APPEND, 0644)
      .write((before.empty() || before.ends_with('\n') ? "" : "\n") +
             (hashed ? hashed_name(name, salt) : name) + " " + type_of_key(key) + " " +
             to_base64(key) + "\n");
}

}  // namespace jobq::ssh
