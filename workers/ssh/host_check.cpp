#include "workers/ssh/host_check.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "workers/ssh/key_text.hpp"
#include "workers/ssh/known_hosts.hpp"

namespace jobq::ssh {
namespace {

using Kind = KnownKey::Kind;

/// What is on record for one host.
class Record {
 public:
  explicit Record(const Settings& settings) {
    std::vector<fs::path> files = settings.user_known_hosts;
    std::ranges::copy(settings.global_known_hosts, std::back_inserter(files));
    const bool has_alias = !settings.host_key_alias.empty();
    const std::string host = lowercase(has_alias ? settings.host_key_alias : settings.host);
    const bool has_port = !has_alias && settings.port != 22;
    name_ = has_port ? "[" + host + "]:" + std::to_string(settings.port) : host;
    keys_ = known_keys(files, name_);
    if (has_port && find(Kind::host) == nullptr) {
      keys_of_any_port_ = known_keys(files, host);
    }
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  /// The first of that kind under this very name; null if there is none.
  [[nodiscard]] const KnownKey* find(Kind kind) const {
    const auto found = std::ranges::find(keys_, kind, &KnownKey::kind);
    return found == keys_.end() ? nullptr : &*found;
  }

  /// As with `ssh`, a key under the host's bare name is good for a port that has none of its own.
  [[nodiscard]] const KnownKey* find(Kind kind, const auto& is_wanted) const {
    for (const auto* keys : {&keys_, &keys_of_any_port_}) {
      for (const KnownKey& known : *keys) {
        if (known.kind == kind && is_wanted(known.key)) {
          return &known;
        }
      }
    }
    return nullptr;
  }

  [[nodiscard]] const KnownKey* authority() const {
    return find(Kind::authority, [](const std::string& /*key*/) { return true; });
  }

 private:
  std::string name_;
  std::vector<KnownKey> keys_;
  std::vector<KnownKey> keys_of_any_port_;
};

/// A host has keys of several types, and must show one of a type that is on record.
std::string algorithms_for(const Record& record) {
  std::vector<std::string> types{"ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                                 "ecdsa-sha2-nistp521", "ssh-rsa"};
  std::ranges::stable_partition(types, [&](const std::string& type) {
    const auto has_type = [&](const std::string& key) { return type_of_key(key) == type; };
    return record.find(Kind::host, has_type) != nullptr;
  });
  *std::ranges::find(types, "ssh-rsa") = "rsa-sha2-512,rsa-sha2-256";
  return join(types, ",");
}

std::string place_of(const KnownKey& known) {
  return known.file.string() + ":" + std::to_string(known.line);
}

}  // namespace

bool has_authority(const Settings& settings) {
  return Record(settings).authority() != nullptr;
}

void verify_host(Session& session, const Settings& settings) {
  const Record record(settings);
  session.shake_hands(algorithms_for(record));
  std::size_t size = 0;
  const char* bytes = libssh2_session_hostkey(session.get(), &size, nullptr);
  if (bytes == nullptr) {
    throw HostKeyRefused(settings.name + " showed no host key");
  }
  const std::string key(bytes, size);
  const auto is_shown = [&](const std::string& other) { return other == key; };
  const std::string subject = "the host key of " + settings.name + " (" + fingerprint(key) + ")";

  if (const KnownKey* revoked = record.find(Kind::revoked, is_shown)) {
    throw HostKeyRefused(subject + " is revoked at " + place_of(*revoked) +
                         "; its administrator must give it a new one");
  }
  if (record.find(Kind::host, is_shown) != nullptr) {
    return;
  }
  if (const KnownKey* old = record.find(Kind::host)) {
    throw HostKeyRefused(subject + " has changed from the one at " + place_of(*old) +
                         ", so someone may be posing as it. If you know why it changed, run: " +
                         "ssh-keygen -f " + sh_word(old->file.string()) + " -R " +
                         sh_word(record.name()) + "; " + settings.by_hand + " true");
  }
  if (const KnownKey* authority = record.authority()) {
    throw HostKeyRefused(settings.name + " is known by the certificate authority at " +
                         place_of(*authority) +
                         ", which libssh2 cannot check; install OpenSSH's client");
  }
  if (!settings.accepts_new_hosts) {
    throw HostKeyRefused(
        subject + " is not known; to check and record it, run: " + settings.by_hand + " true");
  }
  if (!settings.user_known_hosts.empty()) {
    add_known_key(settings.user_known_hosts.front(), record.name(), key, settings.hashes_new_hosts);
  }
}

}  // namespace jobq::ssh
